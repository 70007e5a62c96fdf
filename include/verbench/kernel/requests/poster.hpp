#pragma once
// Posting prebuilt requests. A lean poster takes only messages with one SGE that are not inline.

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/requests/request.hpp>

namespace verbench::detail {

/// `qp` may be any QP of the run. A compare-and-swap expects its word to hold the word's own
/// address, because nobody knows what the other QPs have left there.
inline begin_wr begin_wr_of(verb_kind verb, const ibv_qp_ex& qp) {
  using key = std::uint32_t;
  using address = std::uint64_t;
  switch (verb) {
    case verb_kind::read: return qp.wr_rdma_read;
    case verb_kind::write: return qp.wr_rdma_write;
    case verb_kind::write_imm:
      return [](ibv_qp_ex* to, key rkey, address remote) {
        ibv_wr_rdma_write_imm(to, rkey, remote, immediate_word);
      };
    case verb_kind::fetch_add:
      return [](ibv_qp_ex* to, key rkey, address remote) {
        ibv_wr_atomic_fetch_add(to, rkey, remote, 1);
      };
    case verb_kind::compare_swap:
      return [](ibv_qp_ex* to, key rkey, address remote) {
        ibv_wr_atomic_cmp_swp(to, rkey, remote, remote, remote + 1);
      };
    case verb_kind::send_imm:
      return [](ibv_qp_ex* to, key, address) { ibv_wr_send_imm(to, immediate_word); };
    default: return [](ibv_qp_ex* to, key, address) { ibv_wr_send(to); };
  }
}

inline void split_into_sges(const request& what, const class_shape& shape, ibv_sge* into) noexcept {
  for (std::uint32_t i = 0; i < shape.sges; ++i)
    into[i] = {what.local.addr + shape.piece_offset(i), shape.piece_length(i), what.local.lkey};
}

inline std::uint32_t most_sges(const request_args& args) {
  return std::ranges::max(args.classes, {}, &class_shape::sges).sges;
}

/// The two are neighbours in a WR, so one store sets both.
inline void set_opcode_and_flags(ibv_send_wr& wr, std::uint32_t opcode,
                                 std::uint32_t flags) noexcept {
  static_assert(offsetof(ibv_send_wr, send_flags) == offsetof(ibv_send_wr, opcode) + 4);
  const std::uint64_t both = std::endian::native == std::endian::little
                                 ? opcode | (std::uint64_t{flags} << 32)
                                 : flags | (std::uint64_t{opcode} << 32);
  std::memcpy(reinterpret_cast<std::byte*>(&wr) + offsetof(ibv_send_wr, opcode), &both,
              sizeof both);
}

struct request_wr_list : send_wr_list {
  [[gnu::noinline]] request_wr_list(const qp_context& to, std::uint32_t qp_index,
                                    const loop_args& args, verb_kind /*verb*/)
      : send_wr_list(to, qp_index, args, verb_kind::send_imm),
        classes(args.requests->classes.data()),
        names_destination(args.requests->addressing == addressed_by::address_handle),
        index(qp_index),
        sges_per_wr(most_sges(*args.requests)),
        sges(entries.size() * sges_per_wr) {}

  const class_shape* classes;
  bool names_destination;  ///< The AH then takes the place of a remote address in each WR.
  std::uint32_t index;
  std::size_t sges_per_wr;
  std::vector<ibv_sge> sges;
};

/// The lean one takes no atomics and no AH, which lie elsewhere in a WR.
template <bool Lean>
class post_send_request_poster {
 public:
  static constexpr verb_kind verb = verb_kind::mix;
  static constexpr bool keeps_list = false;
  using state = request_wr_list;
  using message = tagged_request;

  explicit post_send_request_poster(state& list) noexcept
      : from_(list), list_(list.entries.data()), id_(list.index) {}

  void signal(std::uint32_t /*slot*/, std::uint64_t wr_id) noexcept {
    id_ = wr_id;
    flags_ = IBV_SEND_SIGNALED;
  }

  void unsignal(std::uint32_t /*slot*/) noexcept { flags_ = 0; }

  void start() const noexcept {}

  [[gnu::always_inline]] void add(std::uint32_t slot, tagged_request next) const noexcept {
    const request& what = *next.what;
    ibv_send_wr& wr = list_[slot].wr;
    // An unsignalled WR completes only in error, and any wr_id of this list names its QP.
    if (flags_ != 0) wr.wr_id = (id_ | next.id) + what.class_id;
    set_opcode_and_flags(wr, what.opcode, flags_);
    if constexpr (Lean) {
      static_assert(offsetof(request, rkey) - offsetof(request, remote_address) ==
                    offsetof(decltype(wr.wr.rdma), rkey));
      std::memcpy(&wr.wr.rdma,
                  reinterpret_cast<const std::byte*>(&what) + offsetof(request, remote_address),
                  sizeof wr.wr.rdma);
      // NOLINTNEXTLINE(*-const-cast): ibv_post_send only reads the SGE
      wr.sg_list = const_cast<ibv_sge*>(&what.local);
    } else {
      if (what.opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
        wr.wr.atomic = {what.remote_address, what.remote_address, what.remote_address + 1,
                        what.rkey};
      } else if (what.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        wr.wr.atomic = {what.remote_address, 1, 0, what.rkey};
      } else if (!from_.names_destination) {
        wr.wr.rdma = {what.remote_address, what.rkey};
      }
      const class_shape& shape = from_.classes[what.class_index()];
      if (shape.is_inline) wr.send_flags |= IBV_SEND_INLINE;
      wr.sg_list = &from_.sges[slot * from_.sges_per_wr];
      wr.num_sge = static_cast<int>(shape.sges);
      split_into_sges(what, shape, wr.sg_list);
    }
  }

  [[nodiscard]] int submit(std::uint32_t first_slot, std::uint32_t /*length*/) const noexcept {
    return ibv_post_send(from_.qp, &list_[first_slot].wr, &list_->bad_wr);
  }

 private:
  state& from_;
  state::entry* list_;
  std::uint64_t id_;
  unsigned flags_ = 0;
};

struct request_wr_state {
  [[gnu::noinline]] request_wr_state(qp_context& context, std::uint32_t qp_index,
                                     const loop_args& args, verb_kind /*verb*/)
      : to(&context),
        classes(args.requests->classes.data()),
        addressing(args.requests->addressing),
        index(qp_index),
        sges(most_sges(*args.requests)),
        inline_pieces(sges.size()) {
    if (args.sends) to->qp_ex->wr_flags = 0;
  }

  /// All that a WR needs after its verb.
  [[gnu::noinline]] void set_destination_and_data(const request& what,
                                                  const class_shape& shape) noexcept {
    ibv_qp_ex* const qp = to->qp_ex;
    if (addressing == addressed_by::address_handle)
      set_destination<addressed_by::address_handle>(qp, *to);
    if (addressing == addressed_by::remote_srq) set_destination<addressed_by::remote_srq>(qp, *to);
    if (addressing == addressed_by::dc_target) set_destination<addressed_by::dc_target>(qp, *to);
    if (shape.sges == 1 && !shape.is_inline)
      return ibv_wr_set_sge(qp, what.local.lkey, what.local.addr, what.local.length);
    split_into_sges(what, shape, sges.data());
    if (!shape.is_inline) return ibv_wr_set_sge_list(qp, shape.sges, sges.data());
    for (std::uint32_t i = 0; i < shape.sges; ++i) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
      inline_pieces[i] = {reinterpret_cast<void*>(sges[i].addr), sges[i].length};
    }
    if (shape.sges == 1) return ibv_wr_set_inline_data(qp, inline_pieces[0].addr, shape.size);
    ibv_wr_set_inline_data_list(qp, shape.sges, inline_pieces.data());
  }

  qp_context* to;
  const class_shape* classes;
  addressed_by addressing;
  std::uint32_t index;
  std::vector<ibv_sge> sges;
  std::vector<ibv_data_buf> inline_pieces;
};

/// Only a lean poster has its way of addressing, `To`, compiled in.
template <bool Lean, addressed_by To>
class wr_request_poster {
 public:
  static constexpr verb_kind verb = verb_kind::mix;
  static constexpr bool keeps_list = false;
  using state = request_wr_state;
  using message = tagged_request;

  explicit wr_request_poster(state& from) noexcept
      : from_(from), qp_(from.to->qp_ex), id_(from.index) {}

  void signal(std::uint32_t /*slot*/, std::uint64_t wr_id) noexcept {
    id_ = wr_id;
    set_flags(IBV_SEND_SIGNALED);
  }

  void unsignal(std::uint32_t /*slot*/) noexcept { set_flags(0); }

  void start() const noexcept { ibv_wr_start(qp_); }

  [[gnu::always_inline]] void add(std::uint32_t /*slot*/, tagged_request next) const noexcept {
    const request& what = *next.what;
    qp_->wr_id = (id_ | next.id) + what.class_id;
    if constexpr (Lean) {
      what.begin(qp_, what.rkey, what.remote_address);
      set_destination<To>(qp_, *from_.to);
      ibv_wr_set_sge(qp_, what.local.lkey, what.local.addr, what.local.length);
    } else {
      const class_shape& shape = from_.classes[what.class_index()];
      qp_->wr_flags = flags_ | (shape.is_inline ? unsigned{IBV_SEND_INLINE} : 0);
      what.begin(qp_, what.rkey, what.remote_address);
      from_.set_destination_and_data(what, shape);
    }
  }

  [[nodiscard]] int submit(std::uint32_t /*first_slot*/, std::uint32_t /*length*/) const noexcept {
    return ibv_wr_complete(qp_);
  }

 private:
  void set_flags(unsigned flags) noexcept { (Lean ? qp_->wr_flags : flags_) = flags; }

  state& from_;
  ibv_qp_ex* qp_;
  std::uint64_t id_;
  unsigned flags_ = 0;
};

}  // namespace verbench::detail
