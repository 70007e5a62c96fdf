#pragma once
// Posting receive WRs, one at a time or in lists.

#include <infiniband/verbs.h>

#include <concepts>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/requests/request.hpp>

namespace verbench::detail {

/// Posts receives for all the QPs of a loop. Both calls return 0 or an errno.
template <class R>
concept recv_poster = requires(R r, const loop_args& args, qp_context& qp, std::uint32_t qp_index) {
  R(args);
  { r.post(qp, qp_index) } -> std::same_as<int>;  // One receive, which it may hold back.
  { r.flush() } -> std::same_as<int>;             // Posts those that it held back.
};

/// How a `recv_poster` hands its WRs to a queue.
struct post_recv_by_verbs {
  static int to_qp(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** bad_wr) noexcept {
    return ibv_post_recv(qp, list, bad_wr);
  }
  static int to_srq(ibv_srq* srq, ibv_recv_wr* list, ibv_recv_wr** bad_wr) noexcept {
    return ibv_post_srq_recv(srq, list, bad_wr);
  }
};

/// A receive WR and its SGE. It cannot be copied, because the WR points to the SGE.
class prebuilt_recv {
 public:
  prebuilt_recv() = default;
  prebuilt_recv(const prebuilt_recv&) = delete;
  prebuilt_recv& operator=(const prebuilt_recv&) = delete;

  void build(const loop_args& args, ibv_recv_wr* next) noexcept {
    headroom_ = args.receive_headroom;
    sge_.length = args.receive_length + headroom_;
    wr_ = {.wr_id = 0, .next = next, .sg_list = &sge_, .num_sge = 1};
  }

  void use_next_buffer(qp_context& of, std::uint32_t qp_index, address_ring addresses) noexcept {
    const std::uint64_t offset = of.next_receive.offset;
    of.next_receive.advance(addresses);
    wr_.wr_id = wr_id_fields{qp_index, static_cast<std::uint32_t>(offset)}.packed();
    sge_.addr = address_of(of.target_buffer) + offset - headroom_;
    sge_.lkey = of.lkey;
  }

  /// The same for a QP with a ring of `arrivals`, whose entries `indices` counts.
  void use_next_arrival(qp_context& of, std::uint32_t qp_index, address_ring indices) noexcept {
    const ibv_sge& memory = of.arrivals[of.next_receive.offset].local;
    use_next_buffer(of, qp_index, indices);
    sge_.addr = memory.addr - headroom_;
    sge_.lkey = memory.lkey;
  }

  ibv_recv_wr* wr() noexcept { return &wr_; }

 private:
  ibv_recv_wr wr_{};
  ibv_sge sge_{};
  std::uint32_t headroom_ = 0;
};

/// Posts one receive at a time, to the SRQ or to the QP. A bandwidth test cycles through its
/// buffers. A latency test posts the same WR each time.
template <test_kind Test, bool Srq, class Post = post_recv_by_verbs>
class single_recv_poster {
 public:
  explicit single_recv_poster(const loop_args& args) noexcept
      : addresses_(args.receive_addresses), srq_(args.srq) {
    recv_.build(args, nullptr);
    if (Test == test_kind::latency && args.receives) recv_.use_next_buffer(args.qps.front(), 0, {});
  }

  [[nodiscard]] int post(qp_context& to, std::uint32_t qp_index) noexcept {
    if constexpr (Test == test_kind::bandwidth) recv_.use_next_buffer(to, qp_index, addresses_);
    return Srq ? Post::to_srq(srq_, recv_.wr(), &bad_wr_)
               : Post::to_qp(to.qp, recv_.wr(), &bad_wr_);
  }

  static int flush() noexcept { return 0; }

 private:
  prebuilt_recv recv_;
  ibv_recv_wr* bad_wr_ = nullptr;
  address_ring addresses_;
  ibv_srq* srq_;
};

/// Holds receives back until they fill a list, and posts the list to the SRQ or to the QP.
template <class Post = post_recv_by_verbs>
class list_recv_poster {
 public:
  [[gnu::noinline]] explicit list_recv_poster(const loop_args& args)
      : list_(args.features.receive_list),
        held_(args.qps.size()),
        qps_(args.qps),
        addresses_(args.receive_addresses),
        srq_(args.srq),
        left_(args.features.receives_to_post) {
    for (std::size_t i = 0; i < list_.size(); ++i)
      list_[i].build(args, i + 1 < list_.size() ? list_[i + 1].wr() : nullptr);
  }

  [[nodiscard]] int post(qp_context& /*to*/, std::uint32_t qp_index) noexcept {
    if (left_ == 0) return 0;
    --left_;
    return ++held_[qp_index] == list_.size() ? post_held(qp_index) : 0;
  }

  [[nodiscard]] int flush() noexcept {
    int code = 0;
    for (std::uint32_t qp_index = 0; qp_index < held_.size() && code == 0; ++qp_index) {
      if (held_[qp_index] != 0) code = post_held(qp_index);
    }
    return code;
  }

 private:
  int post_held(std::uint32_t qp_index) noexcept {
    const std::span list = std::span(list_).last(std::exchange(held_[qp_index], 0));
    qp_context& qp = qps_[qp_index];
    for (prebuilt_recv& recv : list) {
      qp.arrivals.empty() ? recv.use_next_buffer(qp, qp_index, addresses_)
                          : recv.use_next_arrival(qp, qp_index, addresses_);
    }
    ibv_recv_wr* bad_wr = nullptr;
    return srq_ != nullptr ? Post::to_srq(srq_, list.front().wr(), &bad_wr)
                           : Post::to_qp(qp.qp, list.front().wr(), &bad_wr);
  }

  std::vector<prebuilt_recv> list_;
  std::vector<std::size_t> held_;  ///< For each QP.
  std::span<qp_context> qps_;
  address_ring addresses_;
  ibv_srq* srq_;
  std::uint64_t left_;
};

}  // namespace verbench::detail
