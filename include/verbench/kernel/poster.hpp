#pragma once
// The two posting APIs behind one shape: open(), an add() for each message, then ring().
// signal() and unsignal() set how a slot's next message is sent, and hold until changed.
// A poster is a few words, so that a loop can copy it into registers.

#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

inline std::uint64_t address_of(const void* memory) noexcept {
  return reinterpret_cast<std::uintptr_t>(memory);
}

constexpr ibv_wr_opcode opcode_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::send: break;
    case verb_kind::send_imm: return IBV_WR_SEND_WITH_IMM;
    case verb_kind::write: return IBV_WR_RDMA_WRITE;
    case verb_kind::write_imm: return IBV_WR_RDMA_WRITE_WITH_IMM;
    case verb_kind::read: return IBV_WR_RDMA_READ;
    case verb_kind::fetch_add: return IBV_WR_ATOMIC_FETCH_AND_ADD;
    case verb_kind::compare_swap: return IBV_WR_ATOMIC_CMP_AND_SWP;
  }
  return IBV_WR_SEND;
}

/// The same in either byte order.
inline constexpr std::uint32_t immediate_word = 0x76626276;

/// Where one message is in our memory. Its place in the peer's is a fixed distance from that.
struct message_address {
  std::uint64_t address;
  std::uint64_t wraps;
};

/// A cursor that holds an address in place of an offset, and so leaves the loop one more register.
class ring_address {
 public:
  ring_address(const qp_context& along, address_ring around) noexcept
      : first_(address_of(along.send_buffer)),
        end_(first_ + around.span),
        stride_(around.stride),
        at_{first_ + along.next_request.offset, along.next_request.wraps} {}

  [[nodiscard]] message_address context() const noexcept { return at_; }
  [[nodiscard]] ring_offset as_offset() const noexcept { return {at_.address - first_, at_.wraps}; }

  template <bool CountWraps>
  void advance() noexcept {
    at_.address += stride_;
    if (at_.address >= end_) [[unlikely]] {
      asm volatile("");  // As in `cursor`.
      at_.address = first_;
      if constexpr (CountWraps) ++at_.wraps;
    }
  }

 private:
  std::uint64_t first_;
  std::uint64_t end_;
  std::uint64_t stride_;
  message_address at_;
};

/// It wraps if the peer's address is the lower.
inline std::uint64_t distance_to_peer(const std::byte* memory, const qp_context& to) noexcept {
  return to.remote.address - address_of(memory);
}

/// A request and its one data segment, built once.
struct prebuilt_request {
  ibv_send_wr request;
  ibv_sge segment;
  ibv_send_wr* rejected;
};

/// ibv_post_send. A list that is short starts in the middle of the chain.
template <verb_kind Verb, bool Inline, std::uint32_t Size = run_time>
class post_send_poster {
 public:
  static constexpr verb_kind verb = Verb;
  using storage = std::vector<prebuilt_request>;

  post_send_poster(const qp_context& to, std::uint32_t index, const loop_args& args, storage& chain)
      : qp_(to.qp), to_peer_(distance_to_peer(to.send_buffer, to)) {
    chain.resize(args.post_list);
    chain_ = chain.data();
    for (prebuilt_request& link : chain) {
      link.segment = {0, args.size, to.lkey};
      link.request.wr_id = wr_id_fields{index, 0}.packed();
      link.request.next = &link == &chain.back() ? nullptr : &(&link + 1)->request;
      link.request.sg_list = &link.segment;
      link.request.num_sge = 1;
      link.request.opcode = opcode_of(Verb);
      link.request.send_flags = flags;
      link.request.qp_type.xrc.remote_srqn = to.remote_srq;
      if constexpr (has_immediate(Verb)) link.request.imm_data = immediate_word;
      if constexpr (is_send(Verb)) {
        link.request.wr.ud = {to.remote_ah, to.remote_qpn, to.remote_qkey};
      } else if constexpr (is_atomic(Verb)) {
        link.request.wr.atomic = {0, 1, 0, to.remote.key};
      } else {
        link.request.wr.rdma = {0, to.remote.key};
      }
    }
  }

  void start() const noexcept {}

  void signal(std::uint32_t slot, std::uint64_t id) const noexcept {
    chain_[slot].request.wr_id = id;
    chain_[slot].request.send_flags = flags | IBV_SEND_SIGNALED;
  }

  void unsignal(std::uint32_t slot) const noexcept { chain_[slot].request.send_flags = flags; }

  void add(std::uint32_t slot, message_address at) const noexcept {
    prebuilt_request& link = chain_[slot];
    link.segment.addr = at.address;
    if constexpr (is_atomic(Verb)) {
      link.request.wr.atomic.remote_addr = at.address + to_peer_;
    } else if constexpr (!is_send(Verb)) {
      link.request.wr.rdma.remote_addr = at.address + to_peer_;
    }
    if constexpr (Verb == verb_kind::compare_swap) {
      link.request.wr.atomic.compare_add = at.wraps;
      link.request.wr.atomic.swap = at.wraps + 1;
    }
  }

  [[nodiscard]] int submit(std::uint32_t first_slot) const noexcept {
    return ibv_post_send(qp_, &chain_[first_slot].request, &chain_->rejected);
  }

  void send_from(const std::byte* memory, const qp_context& to) noexcept {
    to_peer_ = distance_to_peer(memory, to);
  }
  [[nodiscard]] std::uint32_t size() const noexcept { return knob<Size>(chain_->segment.length); }

 private:
  static constexpr unsigned flags = Inline ? unsigned{IBV_SEND_INLINE} : 0;

  ibv_qp* qp_;
  prebuilt_request* chain_ = nullptr;
  std::uint64_t to_peer_;
};

/// ibv_wr_*, which writes straight into the provider's queue.
template <verb_kind Verb, bool Inline, addressed_by To, std::uint32_t Size = run_time>
class wr_poster {
 public:
  static constexpr verb_kind verb = Verb;
  struct storage {};

  wr_poster(const qp_context& to, std::uint32_t index, const loop_args& args, storage& /*unused*/)
      : qp_(to.qp_ex),
        to_(&to),
        to_peer_(distance_to_peer(to.send_buffer, to)),
        rkey_(to.remote.key),
        lkey_(to.lkey),
        size_(args.size) {
    qp_->wr_id = wr_id_fields{index, 0}.packed();
    unsignal(0);
  }

  void start() const noexcept { ibv_wr_start(qp_); }

  void signal(std::uint32_t /*slot*/, std::uint64_t id) const noexcept {
    qp_->wr_id = id;
    qp_->wr_flags = flags | IBV_SEND_SIGNALED;
  }

  void unsignal(std::uint32_t /*slot*/) const noexcept { qp_->wr_flags = flags; }

  void add(std::uint32_t /*slot*/, message_address at) const noexcept {
    const std::uint64_t remote = at.address + to_peer_;
    if constexpr (Verb == verb_kind::send) {
      ibv_wr_send(qp_);
    } else if constexpr (Verb == verb_kind::send_imm) {
      ibv_wr_send_imm(qp_, immediate_word);
    } else if constexpr (Verb == verb_kind::write) {
      ibv_wr_rdma_write(qp_, rkey_, remote);
    } else if constexpr (Verb == verb_kind::write_imm) {
      ibv_wr_rdma_write_imm(qp_, rkey_, remote, immediate_word);
    } else if constexpr (Verb == verb_kind::read) {
      ibv_wr_rdma_read(qp_, rkey_, remote);
    } else if constexpr (Verb == verb_kind::fetch_add) {
      ibv_wr_atomic_fetch_add(qp_, rkey_, remote, 1);
    } else {
      ibv_wr_atomic_cmp_swp(qp_, rkey_, remote, at.wraps, at.wraps + 1);
    }
    if constexpr (To == addressed_by::address_handle) {
      ibv_wr_set_ud_addr(qp_, to_->remote_ah, to_->remote_qpn, to_->remote_qkey);
    } else if constexpr (To == addressed_by::remote_srq) {
      ibv_wr_set_xrc_srqn(qp_, to_->remote_srq);
    }
    if constexpr (Inline) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer
      ibv_wr_set_inline_data(qp_, reinterpret_cast<void*>(at.address), size());
    } else {
      ibv_wr_set_sge(qp_, lkey_, at.address, size());
    }
  }

  [[nodiscard]] int submit(std::uint32_t /*first_slot*/) const noexcept {
    return ibv_wr_complete(qp_);
  }

  void send_from(const std::byte* memory, const qp_context& to) noexcept {
    to_peer_ = distance_to_peer(memory, to);
  }
  [[nodiscard]] std::uint32_t size() const noexcept { return knob<Size>(size_); }

 private:
  // Most providers go by the data setter alone, but Soft-RoCE needs the flag too.
  static constexpr unsigned flags = Inline ? unsigned{IBV_SEND_INLINE} : 0;

  ibv_qp_ex* qp_;
  const qp_context* to_;
  std::uint64_t to_peer_;
  std::uint32_t rkey_;
  std::uint32_t lkey_;
  std::uint32_t size_;
};

}  // namespace verbench::detail
