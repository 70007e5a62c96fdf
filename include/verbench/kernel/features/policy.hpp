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
struct lean {
  using latency_receives = same_receive<SharedReceives>;
  static constexpr bool may_share_cq = false;

  explicit lean(const auto&... /*unused*/) noexcept {}

  static constexpr std::uint32_t allowance(std::size_t /*lane*/) noexcept { return unlimited; }
  static void spend(std::size_t /*lane*/, std::uint32_t /*messages*/) noexcept {}
  static bool polls_sends() noexcept { return true; }
  static bool send_completed(request_id /*id*/, ticks /*time*/, watchdog& /*watch*/) noexcept {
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
  static cursor place_for(std::uint64_t message) noexcept { return {.offset = 0, .lap = message}; }
  static void rest(watchdog& /*watch*/) noexcept {}
};

/// Credits, a rate limit, events, lists of receives and a meter for each port.
class bandwidth_extras {
 public:
  bandwidth_extras(const job& work, outcome& found)
      : credits_(work),
        pacer_(work),
        sleeper_(work, {work.send_cq, work.receive_cq}),
        found_(found),
        lanes_per_port_(work.rare.lanes_per_port),
        polls_sends_(work.sends || work.send_cq != work.receive_cq) {
    if (lanes_per_port_ == 0) return;
    found.sending_by_port.resize(work.lanes.size() / lanes_per_port_);
    for (timed_windows& port : found.sending_by_port) {
      ports_.push_back({meter(work, std::uint64_t{lanes_per_port_} * work.signal_interval, port)});
      ports_.back().windows.count(std::max(now(), work.start), 0);
    }
    if (work.observed == nullptr) return;
    for (port_count& port : ports_) work.observed->attach_port(port.windows);
  }

  /// How many messages a lane may post now.
  std::uint32_t allowance(std::size_t lane) noexcept {
    return std::min(credits_.allowance(lane), pacer_.allowance(lane));
  }

  void spend(std::size_t lane, std::uint32_t messages) noexcept {
    credits_.spend(lane, messages);
    pacer_.spend(lane, messages);
  }

  /// On a side that only receives, into a caller's one queue, the sender would take its receives.
  [[nodiscard]] bool polls_sends() const noexcept { return polls_sends_; }

  bool send_completed(request_id id, ticks time, watchdog& watch) noexcept {
    if (!ports_.empty()) {
      port_count& port = ports_[id.lane < lanes_per_port_ ? 0 : 1];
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
    if (std::exchange(progress_, progress) == progress) sleeper_.rest(watch);
  }

  void finish(watchdog& /*watch*/) noexcept {
    for (port_count& port : ports_) port.windows.finish();
  }

 private:
  struct port_count {
    meter windows;
    std::uint64_t messages = 0;
  };

  credits credits_;
  pacer pacer_;
  sleeper sleeper_;
  const outcome& found_;
  std::uint64_t progress_ = 0;
  std::uint32_t lanes_per_port_;
  bool polls_sends_;
  std::vector<port_count> ports_;
};

/// Events, a schedule, a list of samples, a slot of its own for each message, and one completion
/// queue for both directions.
class latency_extras {
 public:
  using latency_receives = listed_receives;
  static constexpr bool may_share_cq = true;

  latency_extras(const job& work, outcome& found, bool ping_pong, ibv_cq* awaited)
      : sleeper_(work, {awaited}),
        schedule_(work),
        found_(found),
        addresses_(work.addresses),
        legs_(ping_pong ? 2 : 1),
        peer_gap_(work.rare.peer_gap) {
    if (!work.rare.keeps_samples) return;
    // Filled once, so that the loop meets no page faults.
    const std::size_t earlier = found.samples.size();
    found.samples.resize(earlier + work.count);
    found.samples.resize(earlier);
    room_ = work.count;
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
  cursor place_for(std::uint64_t /*message*/) noexcept {
    const cursor at = next_;
    next_.advance<true>(addresses_);
    return at;
  }

  void rest(watchdog& watch) const noexcept { sleeper_.rest(watch); }

 private:
  sleeper sleeper_;
  schedule schedule_;
  outcome& found_;
  cycle addresses_;
  cursor next_;
  std::uint64_t legs_;
  ticks peer_gap_;
  ticks stamp_ = 0;
  ticks turn_ = 0;  ///< From the post before the latest to the latest.
  ticks taken_ = 0;
  ticks scheduled_ = 0;
  std::uint64_t room_ = 0;
};

}  // namespace verbench::detail
