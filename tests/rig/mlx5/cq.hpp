#pragma once
// Writes CQEs, and arms CQs.

#include <utility>

#include "../model/events.hpp"
#include "clock.hpp"
#include "wqe.hpp"

namespace rig::mlx5 {

/// A word of a doorbell record, or nothing if its process is gone.
inline std::optional<u32> read_record(pid_t owner, u64 address) {
  // The kernel may copy byte by byte while the program stores, so read until the value holds.
  std::optional<u32> value = dma_read<u32>(owner, address);
  for (std::optional<u32> before; value != before;)
    before = std::exchange(value, dma_read<u32>(owner, address));
  return value ? std::optional(be32toh(*value)) : std::nullopt;
}

inline constexpr u32 cq_index_mask = 0xffffff;

/// The CQEs that the program has not yet reported as polled.
inline u32 unpolled(const completion_queue& cq) {
  return (cq.cqes.count - read_record(cq.owner, cq.cqes.record).value_or(cq.cqes.count)) &
         cq_index_mask;
}

struct completion {
  u32 cq = 0;
  u8 kind = MLX5_CQE_REQ;
  u8 syndrome = 0;
  mlx5_cqe64 fields{};
  byte_vector scattered{};  ///< A payload that goes into the CQE, and not into the WQE's buffers.
  bool solicited = false;
  nanoseconds stamp = now();
};

inline bool fits_in_cqe(u32 cq_handle, u64 length) {
  const completion_queue* const cq = fabric().cqs.find(cq_handle);
  return cq != nullptr && length != 0 && length <= cq->cqes.stride / 2;
}

inline void write_cqe(completion_queue& cq, const completion& done) {
  if (!cq.ignores_overrun && unpolled(cq) >= cq.cqes.entries)
    return violation("cq-overrun", "CQ {} already holds {} CQEs", cq.handle, cq.cqes.entries);

  // The fields are in the second half of a 128-byte CQE.
  byte_vector bytes(cq.cqes.stride);
  const std::span<u8> fields = std::span(bytes).last(sizeof(mlx5_cqe64));
  store(fields, done.fields);
  u8 format = 0;
  if (done.syndrome != 0) {
    fields[offsetof(mlx5_err_cqe, syndrome)] = done.syndrome;
  } else {
    store(fields.subspan(offsetof(mlx5_cqe64, timestamp)), htobe64(ticks_at(done.stamp)));
    const bool is_short = done.scattered.size() <= 32;
    if (!done.scattered.empty())
      format = is_short ? MLX5_INLINE_SCATTER_32 : MLX5_INLINE_SCATTER_64;
    std::ranges::copy(done.scattered, is_short ? fields.data() : bytes.data());
  }
  fields.back() = static_cast<u8>(done.kind << 4 | format | (cq.cqes.on_odd_lap() ? 1 : 0));
  dma_write(cq.owner, cq.cqes.entry(cq.cqes.count++), bytes, fields.last(1));
  notify(cq, done.solicited || done.syndrome != 0);
}

/// `when_written` gets the CQ's count of CQEs, this one included.
inline void complete(const completion& done, std::function<void(u32)> when_written = {}) {
  const auto write = [done, when_written] {
    completion_queue* const cq = fabric().cqs.find(done.cq);
    if (cq == nullptr) return;
    write_cqe(*cq, done);
    if (when_written) when_written(cq->cqes.count);
  };
  const completion_queue* const target = fabric().cqs.find(done.cq);
  if (target == nullptr || target->cqe_delay == 0ns) return after_delays(done.stamp, write);
  schedule(done.stamp + target->cqe_delay, write);
}

/// The doorbell holds a command and the consumer index, then the CQ's number.
inline void arm_cq(u64 doorbell) {
  const auto request = static_cast<u32>(doorbell >> 32);
  completion_queue* const cq = fabric().cqs.find(static_cast<u32>(doorbell));
  if (cq == nullptr || cq->owner != ::getpid())
    return violation("bad-doorbell", "{:#018x} arms no CQ of this process", doorbell);
  cq->armed = request & MLX5_CQ_DB_REQ_NOT_SOL ? armed_for::solicited : armed_for::any;
  if (((cq->cqes.count - request) & cq_index_mask) != 0) notify(*cq, false);
}

}  // namespace rig::mlx5
