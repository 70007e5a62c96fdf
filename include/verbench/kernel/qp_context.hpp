#pragma once
// What a loop knows of one QP: its buffers, its peer, and its position in the buffers.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

namespace verbench::detail {

/// What two threads write lies this far apart. CPUs fetch 64-byte lines in pairs.
inline constexpr std::size_t line_bytes = 128;

/// A wr_id holds a lane and one number, since a failed completion tells little else.
struct wr_id_fields {
  std::uint32_t qp_index;
  std::uint32_t number;  ///< A send: the messages that it completes. A receive: its offset.

  static constexpr wr_id_fields of(const ibv_wc& completion) noexcept {
    return {static_cast<std::uint32_t>(completion.wr_id),
            static_cast<std::uint32_t>(completion.wr_id >> 32)};
  }
  [[nodiscard]] constexpr std::uint64_t packed() const noexcept {
    return (std::uint64_t{number} << 32) | qp_index;
  }
};

/// Successive small messages use successive cache lines, so that the NIC does not stall on one.
struct address_ring {
  std::uint64_t stride = 0;
  std::uint64_t span = 0;  ///< Offsets stay below this. 0 keeps every message at offset 0.

  static constexpr address_ring of(std::uint32_t size, std::uint32_t memory,
                                   std::uint32_t cache_line) {
    if (size > memory / 2) return {};
    const std::uint64_t stride = (std::uint64_t{size} + cache_line - 1) / cache_line * cache_line;
    return {stride, memory / stride * stride};
  }
};

/// A place in a cycle.
struct ring_offset {
  std::uint64_t offset = 0;
  std::uint64_t wraps = 0;  ///< Kept for compare-and-swap: the value that this word holds by now.

  template <bool CountWraps = false>
  void advance(address_ring around) noexcept {
    offset += around.stride;
    if (offset >= around.span) [[unlikely]] {
      asm volatile("");  // Keeps this a branch, which takes half the instructions of a select.
      offset = 0;
      if constexpr (CountWraps) ++wraps;
    }
  }
};

/// One lane's flow control. It lives in registered memory, at the same offsets on both sides.
/// The counts wrap.
struct alignas(line_bytes) credit_block {
  std::uint32_t granted = 0;    ///< Written by the peer: how many of our sends it has replaced.
  std::uint32_t announced = 0;  ///< The source of our write to the peer's `granted`.
  std::uint32_t replaced = 0;
  std::uint32_t spent = 0;
  std::uint32_t scratch = 0;  ///< Read by the peer, and into by us, only to cross the wire.
  bool announcing = false;
};

struct remote_memory {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

/// A connected queue pair, its memory and its peer.
struct alignas(line_bytes) qp_context {
  ibv_qp* qp = nullptr;
  ibv_qp_ex* qp_ex = nullptr;          ///< Null where only ibv_post_send is to be used.
  std::byte* send_buffer = nullptr;    ///< What our requests name.
  std::byte* target_buffer = nullptr;  ///< What our receives and the peer's requests name.
  std::uint32_t lkey = 0;
  remote_memory remote;

  ibv_ah* remote_ah = nullptr;  ///< These three address a datagram.
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
  std::uint32_t remote_srq = 0;  ///< XRC: the receive queue that every request names.

  credit_block* credit = nullptr;
  std::uint32_t credit_lkey = 0;
  remote_memory remote_credit;

  // Carried from one run to the next.
  ring_offset next_request;
  ring_offset next_receive;
  std::uint32_t last_arrival = 0;  ///< The offset of the newest message in `exposed`.
  std::byte last_turn{};           ///< Write latency: what that message ends in.
};

}  // namespace verbench::detail
