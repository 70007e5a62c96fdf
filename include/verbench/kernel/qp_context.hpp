#pragma once
// What a loop knows of one QP: its buffers, its peer, and its position in the buffers.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <span>

struct mlx5dv_qp_ex;

namespace verbench::detail {

/// Data that two threads write is kept this far apart, because CPUs fetch 64-byte lines in pairs.
inline constexpr std::size_t false_sharing_bytes = 128;

inline std::uint64_t address_of(const void* memory) noexcept {
  return reinterpret_cast<std::uintptr_t>(memory);
}

/// What we put in a wr_id. A failed completion has few other valid fields.
struct wr_id_fields {
  std::uint32_t qp_index;
  /// Of a send, the messages that its completion stands for. Of a receive, its buffer's offset.
  std::uint32_t count_or_offset;

  static constexpr wr_id_fields of(const ibv_wc& completion) noexcept {
    return {static_cast<std::uint32_t>(completion.wr_id),
            static_cast<std::uint32_t>(completion.wr_id >> 32)};
  }
  [[nodiscard]] constexpr std::uint64_t packed() const noexcept {
    return (std::uint64_t{count_or_offset} << 32) | qp_index;
  }
};

/// The offsets that successive messages use in a buffer. Small messages each get cache lines of
/// their own, so that the NIC does not stall on one line.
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

/// A position in an `address_ring`.
struct ring_offset {
  std::uint64_t offset = 0;
  /// Counted for compare-and-swap, which adds 1 to each word in each pass: the word's value by now.
  std::uint64_t wraps = 0;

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

/// One QP's flow control, in registered memory. Both sides have this layout. The counts wrap.
struct alignas(false_sharing_bytes) credit_block {
  std::uint32_t granted = 0;    ///< Written by the peer: how many receives it has reposted.
  std::uint32_t announced = 0;  ///< What we last wrote to the peer's `granted`.
  std::uint32_t reposted = 0;   ///< How many receives we have reposted.
  std::uint32_t spent = 0;      ///< How many sends we have posted.
  std::uint32_t scratch = 0;    ///< The source and the target of `flush_with_read`.
  bool announcing = false;      ///< Our write of `announced` has not completed.
};

/// The access key of every DCT. perftest uses this one, and never sends it.
inline constexpr std::uint64_t dc_key = 0xffeeddcc;

struct remote_memory {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

struct loopback_reader;
struct request;

/// A connected QP, its buffers and its peer.
struct alignas(false_sharing_bytes) qp_context {
  ibv_qp* qp = nullptr;
  ibv_qp_ex* qp_ex = nullptr;          ///< Null if the QP does not take ibv_wr_*.
  std::byte* send_buffer = nullptr;    ///< The local buffer of our send WRs.
  std::byte* target_buffer = nullptr;  ///< The buffer of our receives and of the peer's RDMA.
  std::uint32_t lkey = 0;
  remote_memory remote;

  ibv_ah* remote_ah = nullptr;  ///< UD and SRD use these three, and DC the first two.
  std::uint32_t remote_qpn = 0;
  std::uint32_t remote_qkey = 0;
  std::uint32_t remote_srq = 0;   ///< XRC: the number of the peer's SRQ.
  mlx5dv_qp_ex* dci = nullptr;    ///< DC: the same QP as `qp_ex`, for libmlx5's own setters.
  std::uint16_t stream_mask = 0;  ///< DC: the WRs take streams 0 to this in turn. It is 2^N - 1.

  credit_block* credit = nullptr;
  std::uint32_t credit_lkey = 0;
  remote_memory remote_credit;
  const loopback_reader* last_bytes = nullptr;  ///< Write latency on device memory.

  // Set in a run that posts from rings of requests. `next_request` and `next_receive` then count
  // the entries of these rings, and not bytes.
  std::span<const request> requests;
  /// Our memory that the peer's messages land in: the receives, or a write ping-pong's targets.
  std::span<const request> arrivals;
  std::uint64_t expected_receives = 0;  ///< In the next loop of a mix.
  std::uint32_t ordinal = 0;            ///< Among the QPs of all threads that have a ring.

  // These carry over from one loop to the next.
  ring_offset next_request;
  ring_offset next_receive;
  std::uint16_t next_stream = 0;   ///< Before `stream_mask` is applied.
  std::uint32_t last_arrival = 0;  ///< The offset of the newest message in `target_buffer`.
  std::byte last_byte{};           ///< Write latency: the last byte of that message.
};

/// A message's local address, and the value that compare-and-swap expects at the remote one.
struct message_address {
  std::uint64_t address;
  std::uint64_t wraps;
};

/// A `ring_offset` with the buffer's address added in advance, which saves the loop a register.
class ring_address {
 public:
  ring_address(const qp_context& qp, address_ring around) noexcept
      : first_(address_of(qp.send_buffer)),
        end_(first_ + around.span),
        stride_(around.stride),
        at_{first_ + qp.next_request.offset, qp.next_request.wraps} {}

  [[nodiscard]] message_address current() const noexcept { return at_; }
  [[nodiscard]] ring_offset as_offset() const noexcept { return {at_.address - first_, at_.wraps}; }

  template <bool CountWraps>
  void advance() noexcept {
    at_.address += stride_;
    if (at_.address >= end_) [[unlikely]] {
      asm volatile("");  // As in `ring_offset`.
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

}  // namespace verbench::detail
