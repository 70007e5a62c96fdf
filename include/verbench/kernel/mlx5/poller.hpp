#pragma once
// Polling an mlx5 CQ by reading its CQEs.

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <verbench/kernel/mlx5/queues.hpp>
#include <verbench/kernel/poller.hpp>

namespace verbench::detail {
namespace mlx5 {

constexpr ibv_wc_status status_of(std::uint8_t syndrome) {
  switch (syndrome) {
    case MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR: return IBV_WC_LOC_LEN_ERR;
    case MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR: return IBV_WC_LOC_QP_OP_ERR;
    case MLX5_CQE_SYNDROME_LOCAL_PROT_ERR: return IBV_WC_LOC_PROT_ERR;
    case MLX5_CQE_SYNDROME_WR_FLUSH_ERR: return IBV_WC_WR_FLUSH_ERR;
    case MLX5_CQE_SYNDROME_MW_BIND_ERR: return IBV_WC_MW_BIND_ERR;
    case MLX5_CQE_SYNDROME_BAD_RESP_ERR: return IBV_WC_BAD_RESP_ERR;
    case MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR: return IBV_WC_LOC_ACCESS_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR: return IBV_WC_REM_INV_REQ_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR: return IBV_WC_REM_ACCESS_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_OP_ERR: return IBV_WC_REM_OP_ERR;
    case MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR: return IBV_WC_RETRY_EXC_ERR;
    case MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR: return IBV_WC_RNR_RETRY_EXC_ERR;
    case MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR: return IBV_WC_REM_ABORT_ERR;
    default: return IBV_WC_GENERAL_ERR;
  }
}

}  // namespace mlx5

/// Fills in only a completion's wr_id, status and vendor_err, and whether its opcode is a receive.
///
/// A CQE's last byte holds its kind (bits 4 to 7), its format (bits 2 and 3), and the owner bit.
/// The kind and format of a send's completion are 0, so one comparison finds that usual case.
class direct_poller {
 public:
  explicit direct_poller(ibv_cq* cq) noexcept : cq_(mlx5::rings_of(cq)) {}

  [[nodiscard, gnu::always_inline]] int poll(std::span<ibv_wc> batch) const noexcept {
    auto completion = batch.begin();
    for (; completion != batch.end(); ++completion) {
      const mlx5_cqe64& cqe = next_cqe();
      const std::uint8_t op_own = last_byte_of(cqe);
      if (op_own == cq_.owner) [[likely]] {
        mlx5::order_loads_from_memory();
        read_send(cqe, *completion);
      } else if (is_new(op_own)) {
        read_other(cqe, *completion);
      } else {
        break;
      }
      pass(cqe);
    }
    const auto polled = static_cast<int>(completion - batch.begin());
    if (polled != 0) release(static_cast<std::uint32_t>(polled));
    return polled;
  }

  /// Each send must be signalled, because this does not work out how many a CQE stands for.
  [[gnu::always_inline]] poll_status poll_one(watchdog& watch,
                                              loop_error::kind if_failed) noexcept {
    const mlx5_cqe64& cqe = next_cqe();
    const std::uint8_t op_own = last_byte_of(cqe);
    if (op_own == cq_.owner) {
      mlx5::order_loads_from_memory();  // The data of a read is no older than its CQE.
      latest_.opcode = IBV_WC_SEND;
    } else if (is_new(op_own)) {
      read_other(cqe, latest_);
      if (latest_.status != IBV_WC_SUCCESS) [[unlikely]]
        return fail(watch, if_failed);
    } else {
      return poll_status::empty;
    }
    pass(cqe);
    release(1);
    return poll_status::completed;
  }

  [[nodiscard]] const ibv_wc& latest() const noexcept { return latest_; }

 private:
  [[nodiscard]] const mlx5_cqe64& next_cqe() const noexcept {
    return *reinterpret_cast<const mlx5_cqe64*>(cq_.next_cqe);
  }

  static std::uint8_t last_byte_of(const volatile mlx5_cqe64& cqe) noexcept { return cqe.op_own; }

  /// In the first pass round the ring, the entries that the NIC has not written are invalid.
  [[nodiscard]] bool is_new(std::uint8_t op_own) const noexcept {
    return (op_own & MLX5_CQE_OWNER_MASK) == cq_.owner && op_own >> 4 != MLX5_CQE_INVALID;
  }

  void pass(const mlx5_cqe64& cqe) const noexcept {
    const std::byte* next = reinterpret_cast<const std::byte*>(&cqe) + cq_.entry_bytes;
    if (next == cq_.end) [[unlikely]] {
      next = cq_.first_cqe;
      cq_.owner ^= MLX5_CQE_OWNER_MASK;
    }
    cq_.next_cqe = next;
  }

  /// Lets the NIC use the entries that have been passed.
  void release(std::uint32_t entries) const noexcept {
    cq_.record.set_consumed(cq_.consumed += entries);
  }

  void read_send(const mlx5_cqe64& cqe, ibv_wc& completion) const noexcept {
    if (!cq_.find_qp_of(cqe)) [[unlikely]]
      return read_error(cqe, completion);
    mlx5::queue_pair* const qp = cq_.latest_qp;
    completion.wr_id =
        wr_id_fields{qp->index, qp->sends.complete(be16toh(cqe.wqe_counter))}.packed();
    completion.status = IBV_WC_SUCCESS;
  }

  /// Reads a receive's CQE, or an error's. The loops of one-sided verbs share this one copy.
  [[gnu::noinline]] void read_other(const mlx5_cqe64& cqe, ibv_wc& completion) const noexcept {
    mlx5::order_loads_from_memory();
    const unsigned kind = cqe.op_own >> 4U;
    if (kind < MLX5_CQE_RESP_WR_IMM || kind > MLX5_CQE_RESP_SEND_IMM) [[unlikely]]
      return read_error(cqe, completion);
    if (cq_.srq != nullptr) return read_receive<true>(cqe, *cq_.srq, completion);
    if (cq_.find_qp_of(cqe)) [[likely]]
      return read_receive<false>(cqe, cq_.latest_qp->receives, completion);
    read_error(cqe, completion);
  }

  template <bool Srq>
  void read_receive(const mlx5_cqe64& cqe, mlx5::receive_queue& queue,
                    ibv_wc& completion) const noexcept {
    const std::uint32_t index = be16toh(cqe.wqe_counter) & queue.mask;
    completion.wr_id = queue.wr_ids[index];
    completion.status = IBV_WC_SUCCESS;
    completion.opcode = IBV_WC_RECV;
    if constexpr (Srq) queue.free_srq_wqe(index);

    // The NIC puts a small message in the CQE, or in the 64 bytes before it, and not in the buffer.
    const unsigned format = cqe.op_own & (MLX5_INLINE_SCATTER_32 | MLX5_INLINE_SCATTER_64);
    if (format == 0) return;
    const bool is_in_cqe = format == MLX5_INLINE_SCATTER_32;
    if (!is_in_cqe && format != MLX5_INLINE_SCATTER_64) [[unlikely]]
      return read_error(cqe, completion);  // A compressed CQE, which we never ask for.
    const mlx5_wqe_data_seg& buffer = queue.data_segment<Srq>(index);
    const std::uint32_t bytes = be32toh(cqe.byte_cnt);
    if (bytes > be32toh(buffer.byte_count)) [[unlikely]] {
      completion.status = IBV_WC_LOC_LEN_ERR;
      completion.vendor_err = 0;
      return;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
    std::memcpy(reinterpret_cast<void*>(be64toh(buffer.addr)), is_in_cqe ? &cqe : &cqe - 1, bytes);
  }

  /// A CQE that is no error, and that our WQEs cannot cause, gives a general error whose vendor
  /// code is the CQE's last byte.
  [[gnu::cold, gnu::noinline]] void read_error(const mlx5_cqe64& cqe,
                                               ibv_wc& completion) const noexcept {
    completion = {};
    completion.wr_id = wr_id_fields{cq_.find_qp_of(cqe) ? cq_.latest_qp->index : 0, 0}.packed();
    completion.status = IBV_WC_GENERAL_ERR;
    completion.vendor_err = cqe.op_own;
    const unsigned kind = cqe.op_own >> 4U;
    if (kind != MLX5_CQE_REQ_ERR && kind != MLX5_CQE_RESP_ERR) return;
    mlx5_err_cqe error{};
    std::memcpy(&error, &cqe, sizeof error);
    completion.status = mlx5::status_of(error.syndrome);
    completion.vendor_err = error.vendor_err_synd;
  }

  [[gnu::cold, gnu::noinline]] poll_status fail(watchdog& watch, loop_error::kind kind) noexcept {
    pass(next_cqe());
    release(1);
    watch.fail(kind, latest_);
    return poll_status::failed;
  }

  mlx5::completion_queue& cq_;
  ibv_wc latest_{};
};

}  // namespace verbench::detail
