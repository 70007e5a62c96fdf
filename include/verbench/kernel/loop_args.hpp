#pragma once
// What a timed loop is given.

#include <infiniband/verbs.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include <verbench/kernel/loop_result.hpp>
#include <verbench/kernel/qp_context.hpp>
#include <verbench/measure/clock.hpp>

namespace verbench::detail {

/// The route header that precedes every datagram in its receive buffer.
inline constexpr std::uint32_t grh_bytes = 40;

/// How long an unreliable connection must stay silent before what is missing counts as lost.
inline constexpr std::chrono::milliseconds straggler_wait{100};

/// The count of a timed run. Small enough to be summed over every queue pair.
inline constexpr std::uint64_t endless = std::uint64_t{1} << 48;

/// An allowance that holds no sender back.
inline constexpr std::uint32_t unlimited = std::numeric_limits<std::uint32_t>::max();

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

/// A variant's entry point.
using loop = void (*)(const loop_args&, loop_result&);

}  // namespace verbench::detail
