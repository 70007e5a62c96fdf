#pragma once
// The rings of an mlx5 QP, SRQ and CQ, and their indices. libmlx5 never learns how far these have
// come, so after set-up only the direct backend may use the queues. Each verbs object's context
// pointer leads to its struct here.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <verbench/kernel/mlx5/doorbell.hpp>
#include <verbench/kernel/qp_context.hpp>

namespace verbench::detail::mlx5 {

/// A WQE up to its inline data. The longest is an atomic's on DC, which fills two blocks.
using wqe_header = std::array<std::byte, std::size_t{2} * block_bytes>;

/// Its indices count blocks. The NIC uses their low 16 bits.
struct send_queue {
  std::byte* ring = nullptr;
  std::uint32_t mask = 0;  ///< The number of blocks, less 1.
  doorbell_record record;
  blueflame_register* blueflame = nullptr;
  const mlx5_wqe_av* address_vector = nullptr;  ///< Of the QP's AH, on UD and DC.
  std::uint32_t produced = 0;
  std::uint16_t last_completed = 0;  ///< The first block of the WQE that completed last.
  std::uint32_t wqe_blocks = 1;      ///< The size of every WQE in flight.
  std::uint64_t wqes_per_block = 0;  ///< 1 / `wqe_blocks`, in units of 2^-32, rounded up.
  wqe_header filled_with{};          ///< What every WQE in the ring starts with, or zeros.

  [[nodiscard]] std::byte* block(std::uint32_t index) const noexcept {
    return ring + (std::size_t{index & mask} * block_bytes);
  }

  /// The queue must be empty.
  void set_wqe_blocks(std::uint32_t blocks) noexcept {
    last_completed = static_cast<std::uint16_t>(produced - blocks);
    wqe_blocks = blocks;
    wqes_per_block = ((std::uint64_t{1} << 32) + blocks - 1) / blocks;
  }

  /// Takes the index of a completed WQE's first block. Returns the WQEs that are now done.
  std::uint32_t complete(std::uint16_t wqe_index) noexcept {
    const auto blocks = static_cast<std::uint16_t>(wqe_index - last_completed);
    last_completed = wqe_index;
    return static_cast<std::uint32_t>((blocks * wqes_per_block) >> 32);
  }
};

/// A QP's receive queue, or an SRQ. Each WQE has one data segment. A receive queue is a ring. An
/// SRQ's WQEs complete in any order, so they form a linked list, and each starts with its link.
struct receive_queue {
  std::byte* wqes = nullptr;
  std::uint32_t mask = 0;  ///< The number of WQEs, less 1.
  doorbell_record record;
  std::uint32_t produced = 0;
  std::uint32_t head = 0;  ///< SRQ: the next WQE to post.
  std::uint32_t tail = 0;  ///< SRQ: the last free WQE.
  std::vector<std::uint64_t> wr_ids;

  struct srq_wqe {
    mlx5_wqe_srq_next_seg link;
    mlx5_wqe_data_seg data;
  };

  [[nodiscard]] srq_wqe& linked(std::uint32_t index) const noexcept {
    return reinterpret_cast<srq_wqe*>(wqes)[index];
  }

  template <bool Srq>
  [[nodiscard]] mlx5_wqe_data_seg& data_segment(std::uint32_t index) const noexcept {
    return Srq ? linked(index).data : reinterpret_cast<mlx5_wqe_data_seg*>(wqes)[index];
  }

  /// Posts a list of WRs. The caller never has more in the queue than it was created for.
  template <bool Srq>
  void post(const ibv_recv_wr* list) noexcept {
    for (const ibv_recv_wr* wr = list; wr != nullptr; wr = wr->next, ++produced) {
      const std::uint32_t index = Srq ? head : produced & mask;
      if constexpr (Srq) head = be16toh(linked(index).link.next_wqe_index);
      const ibv_sge& sge = *wr->sg_list;
      data_segment<Srq>(index) = {htobe32(sge.length), htobe32(sge.lkey), htobe64(sge.addr)};
      wr_ids[index] = wr->wr_id;
    }
    record.set_produced(produced);
  }

  /// Appends an SRQ's completed WQE to its list.
  void free_srq_wqe(std::uint32_t index) noexcept {
    linked(tail).link.next_wqe_index = htobe16(static_cast<std::uint16_t>(index));
    tail = index;
  }
};

struct alignas(false_sharing_bytes) queue_pair {
  std::uint32_t number = 0;
  std::uint32_t index = 0;  ///< In its thread's `loop_args::qps`.
  send_queue sends;
  receive_queue receives;  ///< Unused with an SRQ.
};

struct alignas(false_sharing_bytes) completion_queue {
  // With 128-byte entries, the CQE is the second half of each.
  const std::byte* first_cqe = nullptr;
  const std::byte* end = nullptr;
  const std::byte* next_cqe = nullptr;
  std::size_t entry_bytes = 0;
  doorbell_record record;
  std::uint32_t consumed = 0;
  std::uint8_t owner = 0;  ///< The owner bit of new CQEs. It flips with each pass round the ring.
  receive_queue* srq = nullptr;
  /// A CQE names its QP only by number. This is a hash table of them, with linear probing. Its size
  /// is a power of two, and it always has an empty slot.
  std::vector<queue_pair*> qps;
  std::uint32_t latest_qpn = ~0U;  ///< As a CQE has it. A run of CQEs often comes from one QP.
  queue_pair* latest_qp = nullptr;

  /// The slot that holds this QP, or else the empty slot where it belongs.
  [[nodiscard]] queue_pair*& slot_of(std::uint32_t qpn) noexcept {
    const std::size_t mask = qps.size() - 1;
    std::size_t slot = qpn & mask;
    while (qps[slot] != nullptr && qps[slot]->number != qpn) slot = (slot + 1) & mask;
    return qps[slot];
  }

  /// Makes the CQE's QP `latest_qp`. Returns false if it is none of ours.
  bool find_qp_of(const mlx5_cqe64& cqe) noexcept {
    const std::uint32_t qpn = cqe.sop_drop_qpn & htobe32(0xffffff);
    if (qpn == latest_qpn) [[likely]]
      return true;
    queue_pair* const found = slot_of(be32toh(qpn));
    if (found == nullptr) [[unlikely]]
      return false;
    latest_qpn = qpn;
    latest_qp = found;
    return true;
  }
};

inline queue_pair& rings_of(const ibv_qp* qp) noexcept {
  return *static_cast<queue_pair*>(qp->qp_context);
}

inline receive_queue& rings_of(const ibv_srq* srq) noexcept {
  return *static_cast<receive_queue*>(srq->srq_context);
}

inline completion_queue& rings_of(const ibv_cq* cq) noexcept {
  return *static_cast<completion_queue*>(cq->cq_context);
}

/// Takes the place of ibv_post_recv and ibv_post_srq_recv in a `recv_poster`.
struct post_recv_directly {
  static int to_qp(ibv_qp* qp, ibv_recv_wr* list, ibv_recv_wr** /*bad_wr*/) noexcept {
    rings_of(qp).receives.post<false>(list);
    return 0;
  }

  static int to_srq(ibv_srq* srq, ibv_recv_wr* list, ibv_recv_wr** /*bad_wr*/) noexcept {
    rings_of(srq).post<true>(list);
    return 0;
  }
};

}  // namespace verbench::detail::mlx5
