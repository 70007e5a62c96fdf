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

/// The global route header (GRH), which precedes every datagram in its receive buffer.
inline constexpr std::uint32_t grh_bytes = 40;

/// How long an unreliable connection must stay silent before what is missing counts as lost.
inline constexpr std::chrono::milliseconds late_message_wait{100};

/// The message count of a timed run. It is small enough to be summed over all QPs.
inline constexpr std::uint64_t endless = std::uint64_t{1} << 48;

/// The allowance of a QP that may post any number of messages.
inline constexpr std::uint32_t unlimited = std::numeric_limits<std::uint32_t>::max();

/// What a loop shares with the thread that talks to the peer.
struct loop_flags {
  static constexpr std::uint64_t unknown = std::numeric_limits<std::uint64_t>::max();

  std::atomic<bool> stop{false};
  std::atomic<std::uint64_t> progress{0};
  std::atomic<std::uint64_t> sent{unknown};       ///< The loop's total, once it is final.
  std::atomic<std::uint64_t> peer_sent{unknown};  ///< The peer's total, once it is known.
  // With worker threads, each thread's part of those totals. It is written before the total.
  std::vector<std::uint64_t> sent_by_thread;
  std::vector<std::uint64_t> peer_sent_by_thread;
};

/// Features that few runs use. A run that sets any of them gets the loop that has all of them.
struct optional_features {
  ibv_comp_channel* comp_channel = nullptr;  ///< If set, the loop sleeps on it and does not spin.
  std::uint32_t receive_list = 1;
  std::uint64_t receives_to_post = endless;  ///< Set to leave a caller's receive queue empty.
  std::uint32_t credit_window = 0;           ///< The depth of the peer's receive queue.
  std::uint32_t credit_step = 0;             ///< Receives that we repost between credit writes.
  std::uint64_t last_credit = endless;       ///< Credit writes stop once they reach this count.
  std::uint32_t burst = 0;                   ///< Messages that a QP may post per `burst_period`.
  ticks burst_period = 0;                    ///< In a latency test, the time between messages.
  ticks phase = 0;                 ///< Latency: delays the schedule, so that threads alternate.
  std::uint32_t qps_per_port = 0;  ///< If set, each port's rate is measured too.
  ticks gap = 0;                   ///< Latency: the pause before each of our messages.
  ticks peer_gap = 0;              ///< Latency: the peer's pause, which is taken off each sample.
  bool keeps_samples = false;
  bool logs_timestamps = false;    ///< Latency: fills `send_times` and `receive_times`.
  bool polls_through_nic = false;  ///< Write latency: uses each QP's `last_bytes`.

  friend bool operator==(const optional_features&, const optional_features&) = default;
};

class readout;
struct request_args;

struct loop_args {
  std::span<qp_context> qps;
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  bool extended_cqs = false;  ///< Both CQs come from ibv_create_cq_ex.
  bool direct = false;        ///< The queues belong to the direct backend.
  ibv_srq* srq = nullptr;     ///< If set, it takes all receives, into the first QP's buffer.
  loop_flags* shared = nullptr;
  readout* observed = nullptr;  ///< With --run_infinitely, an array of one for each thread.
  timebase clock;

  bool sends = false;
  bool receives = false;   ///< The receive queues are full before and after the loop.
  bool initiates = false;  ///< In a ping-pong, this side sends first.
  bool lossy = false;
  bool waits_for_first_recv = false;  ///< Bandwidth: nothing is posted until something has arrived.
  bool no_start_timeout = false;      ///< The peer may take any time to begin.
  bool ends_by_local_clock = false;   ///< The peer will not tell us how many messages it sent.
  bool skips_drain = false;           ///< A timed run does not wait for its last completions.
  bool in_bursts = false;             ///< A rate limit leaves the link idle between completions.
  bool needs_every_address = false;   ///< Each message has its own content or its own headers.

  std::uint32_t size = 0;
  std::uint32_t depth = 1;
  std::uint32_t post_list = 1;
  std::uint32_t signal_interval = 1;  ///< At most `depth`. Divides a `post_list` above 1.
  std::uint32_t inline_size = 0;
  std::uint32_t receive_depth = 0;
  std::uint32_t receive_length = 0;        ///< Without the headroom.
  std::uint32_t receive_headroom = 0;      ///< `grh_bytes` for datagrams.
  std::uint32_t poll_batch = 0;            ///< 0 polls for all that a queue can hold.
  std::uint32_t second_buffer_offset = 0;  ///< Write latency: from `send_buffer` to its copy.
  address_ring addresses;  ///< A latency loop stays at offset 0 unless this has a span.
  address_ring receive_addresses;
  optional_features features;
  const request_args* requests = nullptr;  ///< Set if the QPs post from rings of requests.

  std::uint64_t count = 0;   ///< For each QP. `endless` in a timed run.
  std::uint64_t warmup = 0;  ///< Latency: untimed round trips before those of `count`.
  std::uint8_t first_number =
      0;  ///< Write latency: the round trips are numbered from 1 above this.
  ticks duration = 0;
  ticks margin = 0;
  ticks start = 0;  ///< Nothing is posted before this instant.
  ticks stall_limit = 0;
  ticks quiet_limit = 0;  ///< After this long with no message, the missing ones count as lost.
  std::uint32_t reply_every = 0;  ///< Burst test: the frames that call for one reply.

  [[nodiscard]] bool timed() const { return count == endless; }

  /// The size of the first batch, if `count` is cut into batches of `full` and the first is short.
  [[nodiscard]] std::uint32_t first_batch(std::uint32_t full) const {
    return timed() ? full : static_cast<std::uint32_t>(((count - 1) % full) + 1);
  }
};

/// The lean loops post receives to an SRQ only where the connection type always has one, and give
/// receives a CQ of their own.
inline bool needs_features(const loop_args& args, test_kind test, bool always_srq) {
  return args.features != optional_features{} ||
         (args.receives && (args.srq != nullptr) != always_srq) ||
         (args.receives && args.send_cq == args.receive_cq) ||
         (test == test_kind::latency && args.addresses.span != 0);
}

/// A variant's entry point.
using loop = void (*)(const loop_args&, loop_result&);

}  // namespace verbench::detail
