#pragma once
// The one policy through which rare features enter a loop. `lean` has none, and compiles to
// nothing.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <verbench/kernel/features/cq_events.hpp>
#include <verbench/kernel/features/credits.hpp>
#include <verbench/kernel/features/send_schedule.hpp>
#include <verbench/kernel/features/token_bucket.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/kernel/recv_poster.hpp>
#include <verbench/kernel/watchdog.hpp>
#include <verbench/measure/sampler.hpp>

namespace verbench::detail {

template <bool SharedReceives>
struct no_features {
  using latency_receives = same_receive<SharedReceives>;
  static constexpr bool may_share_cq = false;

  explicit no_features(const auto&... /*unused*/) noexcept {}

  static constexpr std::uint32_t allowance(std::size_t /*qp_context*/) noexcept {
    return unlimited;
  }
  static void spend(std::size_t /*qp_context*/, std::uint32_t /*messages*/) noexcept {}
  static bool polls_sends() noexcept { return true; }
  static bool send_completed(wr_id_fields /*id*/, ticks /*time*/, watchdog& /*watch*/) noexcept {
    return true;
  }
  static bool receive_replaced(const ibv_wc& /*used*/, watchdog& /*watch*/) noexcept {
    return true;
  }
  static void end_turn(watchdog& /*watch*/) noexcept {}
  static void finish(watchdog& /*watch*/) noexcept {}

  static ticks pause(ticks time, const watchdog& /*watch*/) noexcept { return time; }
  static ticks sample(ticks round_trip) noexcept { return round_trip; }

  static void record(ticks sample, sampler& samples) noexcept { samples.record(sample); }
  static std::uint64_t slot_of(std::uint64_t /*message*/) noexcept { return 0; }
  static ring_offset place_for(std::uint64_t message) noexcept {
    return {.offset = 0, .wraps = message};
  }
  static void wait_for_event(watchdog& /*watch*/) noexcept {}
};

/// Credits, a rate limit, events, lists of receives and a meter for each port.
class bandwidth_features {
 public:
  bandwidth_features(const loop_args& args, loop_result& found)
      : credits_(args),
        token_bucket_(args),
        cq_waiter_(args, {args.send_cq, args.receive_cq}),
        found_(found),
        qps_per_port_(args.features.qps_per_port),
        polls_sends_(args.sends || args.send_cq != args.receive_cq) {
    if (qps_per_port_ == 0) return;
    found.sending_by_port.resize(args.qps.size() / qps_per_port_);
    for (timed_windows& port : found.sending_by_port) {
      ports_.push_back(
          {rate_meter(args, std::uint64_t{qps_per_port_} * args.signal_interval, port)});
      ports_.back().windows.count(std::max(now(), args.start), 0);
    }
    if (args.observed == nullptr) return;
    for (port_count& port : ports_) args.observed->attach_port(port.windows);
  }

  /// How many messages a lane may post now.
  std::uint32_t allowance(std::size_t qp_index) noexcept {
    return std::min(credits_.allowance(qp_index), token_bucket_.allowance(qp_index));
  }

  void spend(std::size_t qp_index, std::uint32_t messages) noexcept {
    credits_.spend(qp_index, messages);
    token_bucket_.spend(qp_index, messages);
  }

  /// On a side that only receives, into a caller's one queue, the sender would take its receives.
  [[nodiscard]] bool polls_sends() const noexcept { return polls_sends_; }

  bool send_completed(wr_id_fields id, ticks time, watchdog& watch) noexcept {
    if (!ports_.empty()) {
      port_count& port = ports_[id.qp_index < qps_per_port_ ? 0 : 1];
      port.windows.count(time, port.messages += id.number);
    }
    return credits_.send_completed(id, watch);
  }

  bool receive_replaced(const ibv_wc& used, watchdog& watch) const noexcept {
    return credits_.receive_replaced(used, watch);
  }

  /// Sleeps if nothing completed in this turn.
  void end_turn(watchdog& watch) noexcept {
    const std::uint64_t progress = found_.sent + found_.received;
    if (std::exchange(progress_, progress) == progress) cq_waiter_.wait_for_event(watch);
  }

  void finish(watchdog& /*watch*/) noexcept {
    for (port_count& port : ports_) port.windows.finish();
  }

 private:
  struct port_count {
    rate_meter windows;
    std::uint64_t messages = 0;
  };

  credits credits_;
  token_bucket token_bucket_;
  cq_waiter cq_waiter_;
  const loop_result& found_;
  std::uint64_t progress_ = 0;
  std::uint32_t qps_per_port_;
  bool polls_sends_;
  std::vector<port_count> ports_;
};

/// Events, a schedule, a list of samples, a slot of its own for each message, and one completion
/// queue for both directions.
class latency_features {
 public:
  using latency_receives = listed_receives;
  static constexpr bool may_share_cq = true;

  latency_features(const loop_args& args, loop_result& found, bool ping_pong, ibv_cq* awaited)
      : cq_waiter_(args, {awaited}),
        schedule_(args),
        found_(found),
        addresses_(args.addresses),
        legs_(ping_pong ? 2 : 1),
        peer_gap_(args.features.peer_gap) {
    if (!args.features.keeps_samples) return;
    // Filled once, so that the loop meets no page faults.
    const std::size_t earlier = found.samples.size();
    found.samples.resize(earlier + args.count);
    found.samples.resize(earlier);
    room_ = args.count;
  }

  /// Returns the instant at which the next sample begins.
  ticks pause(ticks time, const watchdog& watch) noexcept {
    const ticks stamp = schedule_.await_turn(time, watch);
    turn_ = stamp - std::exchange(stamp_, stamp);
    return stamp;
  }

  /// A ping-pong's samples are halved later, and a message's wait to leave must survive that.
  [[nodiscard]] ticks sample(ticks round_trip) const noexcept {
    return round_trip - std::min(round_trip, peer_gap_) + (schedule_.lateness() * legs_);
  }

  void record(ticks sample, sampler& samples) noexcept {
    samples.record(sample);
    if (!samples.keeps_samples()) return;
    // A run's last turn is cut short, which must not pass for more than the offered rate.
    taken_ += turn_;
    scheduled_ += schedule_.period();
    found_.sampled_time = std::max(taken_, scheduled_);
    if (room_ == 0) return;
    --room_;
    found_.samples.push_back(sample);
  }

  /// Where the peer's write lands. Only validation gives those slots, and never goes round them.
  [[nodiscard]] std::uint64_t slot_of(std::uint64_t message) const noexcept {
    return message * addresses_.stride;
  }

  /// Call once for each message of ours.
  ring_offset place_for(std::uint64_t /*message*/) noexcept {
    const ring_offset at = next_;
    next_.advance<true>(addresses_);
    return at;
  }

  void wait_for_event(watchdog& watch) const noexcept { cq_waiter_.wait_for_event(watch); }

 private:
  cq_waiter cq_waiter_;
  send_schedule schedule_;
  loop_result& found_;
  address_ring addresses_;
  ring_offset next_;
  std::uint64_t legs_;
  ticks peer_gap_;
  ticks stamp_ = 0;
  ticks turn_ = 0;  ///< From the post before the latest to the latest.
  ticks taken_ = 0;
  ticks scheduled_ = 0;
  std::uint64_t room_ = 0;
};

}  // namespace verbench::detail
