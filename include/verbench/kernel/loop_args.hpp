#pragma once
// What a timed loop is given, and what it gives back.

#include <infiniband/verbs.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/histogram.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/timeline.hpp>

namespace verbench::detail {

/// The route header that precedes every datagram in its receive buffer.
inline constexpr std::uint32_t grh_bytes = 40;

/// How long an unreliable connection must stay silent before what is missing counts as lost.
inline constexpr std::chrono::milliseconds straggler_wait{100};

/// The count of a timed run. Small enough to be summed over every queue pair.
inline constexpr std::uint64_t endless = std::uint64_t{1} << 48;

/// An allowance that holds no sender back.
inline constexpr std::uint32_t unlimited = std::numeric_limits<std::uint32_t>::max();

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

/// How a loop and the thread that talks to the peer reach each other.
struct loop_flags {
  static constexpr std::uint64_t unknown = std::numeric_limits<std::uint64_t>::max();

  std::atomic<bool> stop{false};
  std::atomic<std::uint64_t> progress{0};
  std::atomic<std::uint64_t> sent{unknown};       ///< Set by the loop once it has sent its last.
  std::atomic<std::uint64_t> peer_sent{unknown};  ///< The same, from the peer.
  // The parts of those two, where a crew runs the loop. Each is written before its sum.
  std::vector<std::uint64_t> sent_by_thread;
  std::vector<std::uint64_t> peer_sent_by_thread;
};

/// What few runs ask for. Any of it takes the loop that is compiled with `extras`.
struct optional_features {
  ibv_comp_channel* comp_channel = nullptr;  ///< Sleep on this in place of spinning.
  std::uint32_t receive_list = 1;
  std::uint64_t receives_to_post = endless;  ///< A caller's queue must be left empty.
  std::uint32_t credit_window = 0;           ///< The peer's receives for one lane.
  std::uint32_t credit_step = 0;             ///< Receives that we replace between announcements.
  std::uint64_t last_credit = endless;       ///< No announcement follows one of this many.
  std::uint32_t burst = 0;         ///< Messages that a lane may post in each `burst_period`.
  ticks burst_period = 0;          ///< Latency: from when one message is due to when the next is.
  ticks phase = 0;                 ///< Latency: delays that beat, so that threads take turns.
  std::uint32_t qps_per_port = 0;  ///< If set, each port's completions are timed by themselves.
  ticks gap = 0;                   ///< Latency: the pause before each of our messages,
  ticks peer_gap = 0;              ///< and before each of the peer's. Neither is part of a sample.
  bool keeps_samples = false;

  friend bool operator==(const optional_features&, const optional_features&) = default;
};

class readout;

struct loop_args {
  std::span<qp_context> qps;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_srq* srq = nullptr;  ///< If set, it takes all receives, into the first lane's memory.
  loop_flags* shared = nullptr;
  readout* observed = nullptr;  ///< One for each thread of a load that has no end.
  timebase clock;

  bool sends = false;
  bool receives = false;   ///< Receives complete here. Their queues are full on entry and exit.
  bool initiates = false;  ///< In a ping-pong, this side speaks first.
  bool lossy = false;
  bool waits_for_first_recv = false;  ///< Bandwidth: nothing is posted until something has arrived.
  bool no_start_timeout = false;      ///< The peer may take any time to begin.
  bool ends_by_local_clock =
      false;                 ///< The peer announces no count, so a timed run ends by our clock.
  bool skips_drain = false;  ///< What is in flight at that end is not waited for.
  bool in_bursts = false;    ///< A rate limit leaves the link idle between completions.

  std::uint32_t size = 0;
  std::uint32_t depth = 1;
  std::uint32_t post_list = 1;
  std::uint32_t signal_interval = 1;  ///< At most `depth`. Divides a `post_list` above 1.
  std::uint32_t inline_size = 0;
  std::uint32_t receive_depth = 0;
  std::uint32_t receive_length = 0;        ///< Of the payload.
  std::uint32_t receive_headroom = 0;      ///< `grh_bytes` for datagrams.
  std::uint32_t poll_batch = 0;            ///< 0 polls for all that a queue can hold.
  std::uint32_t second_buffer_offset = 0;  ///< Write latency: where `local` repeats its message.
  address_ring addresses;  ///< A latency loop stays at offset 0 unless this has a span.
  address_ring receive_addresses;
  optional_features features;

  std::uint64_t count = 0;   ///< For each lane. `endless` in a timed run.
  std::uint64_t warmup = 0;  ///< Latency: round trips before those.
  ticks duration = 0;
  ticks margin = 0;
  ticks start = 0;  ///< Nothing is posted before this instant.
  ticks stall_limit = 0;
  ticks quiet_limit = 0;  ///< The silence after which an unreliable connection has no more to give.

  [[nodiscard]] bool timed() const { return count == endless; }
};

/// Why a loop ended early.
struct loop_error {
  enum class kind : std::uint8_t {
    none,
    stopped,
    stalled,
    post_send,
    post_receive,
    poll,
    send_completion,
    receive_completion,
  };

  kind what = kind::none;
  int code = 0;  ///< An error number, or a completion's status.
  std::uint32_t vendor_code = 0;
  std::uint32_t qp_index = 0;

  static loop_error of(kind what, const ibv_wc& completion) noexcept {
    return {what, static_cast<int>(completion.status), completion.vendor_err,
            wr_id_fields::of(completion).qp_index};
  }
};

struct loop_result {
  loop_error problem;
  std::uint64_t sent = 0;      ///< Requests that completed.
  std::uint64_t received = 0;  ///< Messages seen to arrive.

  histogram round_trips;
  std::vector<ticks> samples;  ///< The same in time order, if the job keeps them.
  timed_windows sending;
  timed_windows receiving;
  std::vector<timed_windows> sending_by_port;
  ticks sampled_time = 0;  ///< At a fixed rate: what the samples took, pauses included.
  std::uint64_t cpu_ns = 0;
  std::uint64_t handled = 0;  ///< The messages, sent and received, that took `cpu_ns`.
  disturbance disturbed;
};

/// A variant's entry point.
using loop = void (*)(const loop_args&, loop_result&);

}  // namespace verbench::detail
