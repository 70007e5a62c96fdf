#pragma once
// What a caller lends to `kernel<>`, and asks of it.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <stop_token>

#include <verbench/config/options.hpp>
#include <verbench/memory/registered_buffer.hpp>
#include <verbench/session/entry.hpp>

namespace verbench {

/// A caller's queue pair, ready to send and idle. Its completion queues are found through it.
struct own_queue_pair {
  ibv_qp* qp = nullptr;
  std::span<std::byte> memory{};  ///< Registered, and at least `memory_needed` long. Overwritten.
  std::uint32_t lkey = 0;
  std::uint64_t remote_address = 0;  ///< The peer's `memory`, for writes, reads and atomics.
  std::uint32_t rkey = 0;
  ibv_ah* remote_ah = nullptr;  ///< These three address a datagram.
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
  bool extended_posting = false;  ///< Post with ibv_wr_*, for which `qp` must have been created.
};

/// Both sides need the same size and count. What is left empty is perftest's default, lowered to
/// fit the queue pair.
struct workload {
  options::number size{};             ///< -s
  options::number iterations{};       ///< -n
  options::number tx_depth{};         ///< -t
  options::number post_list{};        ///< -l
  options::number signal_interval{};  ///< -Q
  options::number inline_size{};      ///< -I
  options::number timeout_s{};        ///< --timeout
  std::stop_token stop{};
};

namespace detail {

/// Where a caller's memory is used: what the peer names comes first, and then what we send.
struct user_qp_layout {
  static constexpr std::uint32_t cycle_bytes = 4096;
  static constexpr std::uint32_t stride_bytes = 64;

  constexpr user_qp_layout(variant_id variant, std::size_t size)
      : slot(round_up(size, cycle_bytes)),
        target_buffer(variant.connection == connection_kind::ud ? stride_bytes : 0),
        local(slot + cycle_bytes),
        second_buffer(is_ping_pong(variant) && variant.verb == verb_kind::write ? slot : 0) {}

  [[nodiscard]] constexpr std::size_t bytes() const { return local + second_buffer + slot; }

  std::size_t slot;
  std::size_t target_buffer;  ///< Leaves room for a datagram's route header.
  std::size_t local;
  std::size_t second_buffer;
};

namespace entry {
/// Prepares a run, and returns the function that makes it. borrowed.hpp defines this.
VERBENCH_DETAIL_ENTRY std::function<row()> borrow(const compiled_variant& variant, role side,
                                                  const own_queue_pair& own, const workload& asked);
}  // namespace entry

}  // namespace detail
}  // namespace verbench
