#pragma once
// Posting receives. post() takes the lane whose memory is to be used, and flush() ends a run.

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/poster.hpp>

namespace verbench::detail {

/// A receive and its one data segment. It points into itself, so it stays where it was built.
class prebuilt_receive {
 public:
  prebuilt_receive() = default;
  prebuilt_receive(const prebuilt_receive&) = delete;
  prebuilt_receive& operator=(const prebuilt_receive&) = delete;

  void build(const loop_args& args, ibv_recv_wr* next) noexcept {
    headroom_ = args.receive_headroom;
    segment_.length = args.receive_length + headroom_;
    request_ = {.wr_id = 0, .next = next, .sg_list = &segment_, .num_sge = 1};
  }

  void aim(qp_context& at, std::uint32_t index, address_ring addresses) noexcept {
    const std::uint64_t offset = at.next_receive.offset;
    at.next_receive.advance(addresses);
    request_.wr_id = wr_id_fields{index, static_cast<std::uint32_t>(offset)}.packed();
    segment_.addr = address_of(at.target_buffer) + offset - headroom_;
    segment_.lkey = at.lkey;
  }

  ibv_recv_wr* request() noexcept { return &request_; }

 private:
  ibv_recv_wr request_{};
  ibv_sge segment_{};
  std::uint32_t headroom_ = 0;
};

/// One at a time, to each lane's own queue or to the `Shared` one.
template <bool Shared>
class single_receives {
 public:
  explicit single_receives(const loop_args& args) noexcept
      : addresses_(args.receive_addresses), srq_(args.srq) {
    receive_.build(args, nullptr);
  }

  [[nodiscard]] int post(qp_context& to, std::uint32_t index) noexcept {
    receive_.aim(to, index, addresses_);
    return Shared ? ibv_post_srq_recv(srq_, receive_.request(), &rejected_)
                  : ibv_post_recv(to.qp, receive_.request(), &rejected_);
  }

  static int flush() noexcept { return 0; }

 private:
  prebuilt_receive receive_;
  ibv_recv_wr* rejected_ = nullptr;
  address_ring addresses_;
  ibv_srq* srq_;
};

/// The same one again and again, which is all that a ping-pong needs.
template <bool Shared>
class same_receive {
 public:
  explicit same_receive(const loop_args& args) noexcept : srq_(args.srq) {
    receive_.build(args, nullptr);
    if (args.receives) receive_.aim(args.qps.front(), 0, {});
  }

  [[nodiscard]] int post(const qp_context& to, std::uint32_t /*index*/) noexcept {
    return Shared ? ibv_post_srq_recv(srq_, receive_.request(), &rejected_)
                  : ibv_post_recv(to.qp, receive_.request(), &rejected_);
  }

 private:
  prebuilt_receive receive_;
  ibv_recv_wr* rejected_ = nullptr;
  ibv_srq* srq_;
};

/// In lists, to either kind of queue. Receives are held back until they fill one.
class listed_receives {
 public:
  explicit listed_receives(const loop_args& args)
      : chain_(args.features.receive_list),
        held_(args.qps.size()),
        qps_(args.qps),
        addresses_(args.receive_addresses),
        srq_(args.srq),
        left_(args.features.receives_to_post) {
    for (std::size_t i = 0; i < chain_.size(); ++i)
      chain_[i].build(args, i + 1 < chain_.size() ? chain_[i + 1].request() : nullptr);
  }

  [[nodiscard]] int post(qp_context& /*to*/, std::uint32_t index) noexcept {
    if (left_ == 0) return 0;
    --left_;
    return ++held_[index] == chain_.size() ? post_held(index) : 0;
  }

  [[nodiscard]] int flush() noexcept {
    int code = 0;
    for (std::uint32_t index = 0; index < held_.size() && code == 0; ++index) {
      if (held_[index] != 0) code = post_held(index);
    }
    return code;
  }

 private:
  int post_held(std::uint32_t index) noexcept {
    const std::span list = std::span(chain_).last(std::exchange(held_[index], 0));
    for (prebuilt_receive& receive : list) receive.aim(qps_[index], index, addresses_);
    ibv_recv_wr* rejected = nullptr;
    return srq_ != nullptr ? ibv_post_srq_recv(srq_, list.front().request(), &rejected)
                           : ibv_post_recv(qps_[index].qp, list.front().request(), &rejected);
  }

  std::vector<prebuilt_receive> chain_;
  std::vector<std::size_t> held_;
  std::span<qp_context> qps_;
  address_ring addresses_;
  ibv_srq* srq_;
  std::uint64_t left_;
};

/// Posts `count` receives to each lane's queue, or to the one that they share.
[[nodiscard]] inline int fill_receive_queues(const loop_args& args, std::uint32_t count) {
  listed_receives receives(args);
  const std::size_t queues = args.srq != nullptr ? 1 : args.qps.size();
  for (std::uint32_t index = 0; index < queues; ++index, ++args.shared->progress) {
    for (std::uint32_t posted = 0; posted < count; ++posted) {
      if (const int code = receives.post(args.qps[index], index); code != 0) return code;
    }
  }
  return receives.flush();
}

}  // namespace verbench::detail
