#pragma once
// Posting send WRs, with ibv_post_send or with ibv_wr_*.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <concepts>
#include <cstdint>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

/// Posts WRs of one verb to one QP. To post a list, a loop calls `start`, then `add` for each WR,
/// then `submit`. A slot is a WR's position in the list. A short list leaves out the first slots.
///
/// `P::state` is built before the clock starts. It is no template, so all loops share its code.
/// The poster itself is a copy of a few words from it, which a loop can keep in registers. A QP
/// has one poster at a time, which may keep the queue's indices until it is destroyed.
template <class P>
concept poster = requires(P p, std::uint32_t slot, std::uint64_t wr_id) {
  // The number is the QP's index in `loop_args::qps`.
  requires std::constructible_from<typename P::state, qp_context&, std::uint32_t, loop_args&,
                                   verb_kind>;
  requires std::constructible_from<P, typename P::state&>;
  verb_kind{P::verb};
  bool{P::keeps_list};    // Whether `start` and `submit` alone post the last list again.
  p.signal(slot, wr_id);  // This and `unsignal` hold for the slot's later WRs too.
  p.unsignal(slot);
  p.start();
  p.add(slot, typename P::message{});
  { p.submit(slot, 1U) } -> std::same_as<int>;  // First slot and length. Gives 0 or an errno.
};

/// A poster of one verb and size takes only each message's address. It also has `size()`, and
/// `send_from(buffer, qp)`, after which the messages come from that buffer. The other posters take
/// whole requests from a ring (kernel/requests).
template <class P>
concept takes_addresses = std::same_as<typename P::message, message_address>;

constexpr ibv_wr_opcode opcode_of(verb_kind verb) {
  switch (verb) {
    case verb_kind::mix:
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

/// The immediate data of every WR. It reads the same in either byte order.
inline constexpr std::uint32_t immediate_word = 0x76626276;

inline bool sends_inline(verb_kind verb, const loop_args& args) noexcept {
  return !is_read_or_atomic(verb) && args.size <= args.inline_size;
}

inline unsigned unsignalled_flags(verb_kind verb, const loop_args& args) noexcept {
  return sends_inline(verb, args) ? unsigned{IBV_SEND_INLINE} : 0;
}

/// Added to an address in `buffer`, this gives the remote address. The sum may wrap around.
inline std::uint64_t distance_to_peer(const std::byte* buffer, const qp_context& to) noexcept {
  return to.remote.address - address_of(buffer);
}

/// A linked list of send WRs for ibv_post_send, complete except for their addresses.
struct send_wr_list {
  struct entry {
    ibv_send_wr wr;
    ibv_sge sge;
    ibv_send_wr* bad_wr;
  };

  [[gnu::noinline]] send_wr_list(const qp_context& to, std::uint32_t qp_index,
                                 const loop_args& args, verb_kind verb)
      : qp(to.qp),
        to_peer(distance_to_peer(to.send_buffer, to)),
        flags(unsignalled_flags(verb, args)),
        entries(args.post_list) {
    for (entry& each : entries) {
      ibv_send_wr& wr = each.wr;
      each.sge = {0, args.size, to.lkey};
      wr.wr_id = wr_id_fields{qp_index, 0}.packed();
      wr.next = &each == &entries.back() ? nullptr : &(&each + 1)->wr;
      wr.sg_list = &each.sge;
      wr.num_sge = 1;
      wr.opcode = opcode_of(verb);
      wr.send_flags = flags;
      wr.qp_type.xrc.remote_srqn = to.remote_srq;
      if (has_immediate(verb)) wr.imm_data = immediate_word;
      if (is_send(verb)) {
        wr.wr.ud = {to.remote_ah, to.remote_qpn, to.remote_qkey};
      } else if (is_atomic(verb)) {
        wr.wr.atomic = {0, 1, 0, to.remote.key};
      } else {
        wr.wr.rdma = {0, to.remote.key};
      }
    }
  }

  ibv_qp* qp;
  std::uint64_t to_peer;
  unsigned flags;
  std::vector<entry> entries;
};

/// Posts with ibv_post_send. The WRs already hold the destination and the inline flag, so one loop
/// serves every connection type that takes ibv_post_send, inline or not.
template <verb_kind Verb, std::uint32_t Size = run_time>
class post_send_poster {
 public:
  static constexpr verb_kind verb = Verb;
  static constexpr bool keeps_list = true;
  using state = send_wr_list;
  using message = message_address;

  explicit post_send_poster(state& list) noexcept
      : qp_(list.qp), list_(list.entries.data()), to_peer_(list.to_peer), flags_(list.flags) {}

  void signal(std::uint32_t slot, std::uint64_t wr_id) const noexcept {
    list_[slot].wr.wr_id = wr_id;
    list_[slot].wr.send_flags = flags_ | IBV_SEND_SIGNALED;
  }

  void unsignal(std::uint32_t slot) const noexcept { list_[slot].wr.send_flags = flags_; }

  void start() const noexcept {}

  void add(std::uint32_t slot, message_address at) const noexcept {
    state::entry& entry = list_[slot];
    entry.sge.addr = at.address;
    if constexpr (is_atomic(Verb)) {
      entry.wr.wr.atomic.remote_addr = at.address + to_peer_;
    } else if constexpr (!is_send(Verb)) {
      entry.wr.wr.rdma.remote_addr = at.address + to_peer_;
    }
    if constexpr (Verb == verb_kind::compare_swap) {
      entry.wr.wr.atomic.compare_add = at.wraps;
      entry.wr.wr.atomic.swap = at.wraps + 1;
    }
  }

  [[nodiscard]] int submit(std::uint32_t first_slot, std::uint32_t /*length*/) const noexcept {
    return ibv_post_send(qp_, &list_[first_slot].wr, &list_->bad_wr);
  }

  void send_from(const std::byte* buffer, const qp_context& to) noexcept {
    to_peer_ = distance_to_peer(buffer, to);
  }
  [[nodiscard]] std::uint32_t size() const noexcept { return knob<Size>(list_->sge.length); }

 private:
  ibv_qp* qp_;
  state::entry* list_;
  std::uint64_t to_peer_;
  unsigned flags_;
};

template <addressed_by To>
[[gnu::always_inline]] inline void set_destination([[maybe_unused]] ibv_qp_ex* qp,
                                                   [[maybe_unused]] qp_context& to) noexcept {
  if constexpr (To == addressed_by::address_handle) {
    ibv_wr_set_ud_addr(qp, to.remote_ah, to.remote_qpn, to.remote_qkey);
  } else if constexpr (To == addressed_by::remote_srq) {
    ibv_wr_set_xrc_srqn(qp, to.remote_srq);
  } else if constexpr (To == addressed_by::dc_target) {
    // A DCI without streams takes stream 0, so one loop serves both kinds.
    mlx5dv_wr_set_dc_addr_stream(to.dci, to.remote_ah, to.remote_qpn, dc_key,
                                 to.next_stream++ & to.stream_mask);
  }
}

/// What `wr_poster` needs. ibv_wr_* has no WRs to build in advance.
struct wr_state {
  wr_state(qp_context& context, std::uint32_t qp_index, const loop_args& args, verb_kind verb)
      : to(&context), size(args.size) {
    if (!args.sends) return;  // An XRC or DC side that only receives has no send QP.
    to->qp_ex->wr_id = wr_id_fields{qp_index, 0}.packed();
    to->qp_ex->wr_flags = unsignalled_flags(verb, args);
  }

  qp_context* to;
  std::uint32_t size;
};

/// Posts with ibv_wr_*, which writes each WR straight into the provider's send queue.
template <verb_kind Verb, bool Inline, addressed_by To, std::uint32_t Size = run_time>
class wr_poster {
 public:
  static constexpr verb_kind verb = Verb;
  static constexpr bool keeps_list = false;
  using state = wr_state;
  using message = message_address;

  explicit wr_poster(const state& from) noexcept
      : qp_(from.to->qp_ex),
        to_(from.to),
        to_peer_(distance_to_peer(to_->send_buffer, *to_)),
        rkey_(to_->remote.key),
        lkey_(to_->lkey),
        size_(from.size) {}

  void signal(std::uint32_t /*slot*/, std::uint64_t wr_id) const noexcept {
    qp_->wr_id = wr_id;
    qp_->wr_flags = flags | IBV_SEND_SIGNALED;
  }

  void unsignal(std::uint32_t /*slot*/) const noexcept { qp_->wr_flags = flags; }

  void start() const noexcept { ibv_wr_start(qp_); }

  [[gnu::always_inline]] void add(std::uint32_t /*slot*/, message_address at) const noexcept {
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
    set_destination<To>(qp_, *to_);
    if constexpr (Inline) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
      ibv_wr_set_inline_data(qp_, reinterpret_cast<void*>(at.address), size());
    } else {
      ibv_wr_set_sge(qp_, lkey_, at.address, size());
    }
  }

  [[nodiscard]] int submit(std::uint32_t /*first_slot*/, std::uint32_t /*length*/) const noexcept {
    return ibv_wr_complete(qp_);
  }

  void send_from(const std::byte* buffer, const qp_context& to) noexcept {
    to_peer_ = distance_to_peer(buffer, to);
  }
  [[nodiscard]] std::uint32_t size() const noexcept { return knob<Size>(size_); }

 private:
  // Most providers need only ibv_wr_set_inline_data, but Soft-RoCE needs the flag too.
  static constexpr unsigned flags = Inline ? unsigned{IBV_SEND_INLINE} : 0;

  ibv_qp_ex* qp_;
  qp_context* to_;
  std::uint64_t to_peer_;
  std::uint32_t rkey_;
  std::uint32_t lkey_;
  std::uint32_t size_;
};

}  // namespace verbench::detail
