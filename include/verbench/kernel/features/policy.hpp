#pragma once
// A loop calls its feature policy at fixed points. `optional_features` are implemented only here.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <verbench/kernel/features/cq_events.hpp>
#include <verbench/kernel/features/credits.hpp>
#include <verbench/kernel/features/no_features.hpp>
#include <verbench/kernel/features/send_schedule.hpp>
#include <verbench/kernel/features/timestamp_log.hpp>
#include <verbench/kernel/features/token_bucket.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/measure/sampler.hpp>

namespace verbench::detail {

/// Credits, a rate limit, completion events, and the rate of each port.
class bandwidth_features {
 public:
  static constexpr bool may_post_singly = true;

  [[gnu::noinline]] bandwidth_features(const loop_args& args, loop_result& found)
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
  [[gnu::noinline]] ~bandwidth_features() = default;

  static void start() noexcept {}

  /// How many messages a QP may post now.
  std::uint32_t allowance(std::size_t qp_index) noexcept {
    return std::min(credits_.allowance(qp_index), token_bucket_.allowance(qp_index));
  }

  void spend(std::size_t qp_index, std::uint32_t messages) noexcept {
    credits_.spend(qp_index, messages);
    token_bucket_.spend(qp_index, messages);
  }

  /// False if this side only receives and has one CQ, from which the sender would take receives.
  [[nodiscard]] bool polls_sends() const noexcept { return polls_sends_; }

  bool send_completed(wr_id_fields id, ticks time, watchdog& watch) noexcept {
    if (!ports_.empty()) {
      port_count& port = ports_[id.qp_index < qps_per_port_ ? 0 : 1];
      port.windows.count(time, port.messages += id.count_or_offset);
    }
    return credits_.send_completed(id, watch);
  }

  bool receive_reposted(const ibv_wc& used, watchdog& watch) const noexcept {
    return credits_.receive_reposted(used, watch);
  }

  /// Sleeps if nothing completed in this iteration.
  void end_iteration(watchdog& watch) noexcept {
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

/// Completion events, a send schedule, a list of all samples, a buffer for each message, one CQ
/// for both directions, the NIC's timestamps, and write latency on device memory.
class latency_features {
 public:
  static constexpr bool may_share_cq = true;
  static constexpr bool may_log_timestamps = true;
  static constexpr bool may_poll_through_nic = true;

  [[gnu::noinline]] latency_features(const loop_args& args, loop_result& found, verb_kind verb)
      : cq_waiter_(args, {is_read_or_atomic(verb) ? args.send_cq : args.receive_cq}),
        schedule_(args),
        timestamps_(args, found),
        found_(found),
        addresses_(args.addresses),
        lateness_weight_(is_read_or_atomic(verb) ? 1 : 2),
        peer_gap_(args.features.peer_gap),
        taken_(found.sampled_time),
        scheduled_(found.sampled_time) {
    if (!args.features.keeps_samples) return;
    // Resizing touches every page now, so that the loop takes no page faults.
    found.samples.resize(found.samples.size() + args.count);
    room_ = std::span(found.samples).last(args.count);
  }
  latency_features(const latency_features&) = delete;
  latency_features& operator=(const latency_features&) = delete;
  [[gnu::noinline]] ~latency_features() {
    found_.samples.resize(found_.samples.size() - room_.size());
  }

  /// Waits until the next message is due, and returns the time at which its sample begins.
  ticks pause(ticks time, const watchdog& watch) noexcept {
    const ticks stamp = schedule_.await_due(time, watch);
    interval_ = stamp - std::exchange(stamp_, stamp);
    return stamp;
  }

  /// Lateness counts twice in a ping-pong, because its samples are halved later.
  [[nodiscard]] ticks sample(ticks round_trip) const noexcept {
    return round_trip - std::min(round_trip, peer_gap_) + (schedule_.lateness() * lateness_weight_);
  }

  void record(ticks sample, sampler& samples) noexcept {
    samples.record(sample);
    if (!samples.keeps_samples()) return;
    // A run ends before its last period does. That must not show as more than the offered rate.
    taken_ += interval_;
    scheduled_ += schedule_.period();
    found_.sampled_time = std::max(taken_, scheduled_);
    if (room_.empty()) return;
    room_.front() = sample;
    room_ = room_.subspan(1);
  }

  /// Where the peer writes this message. Only data validation has a stride, and it never wraps.
  [[nodiscard]] std::uint64_t target_offset(std::uint64_t message) const noexcept {
    return message * addresses_.stride;
  }

  /// What `next_offset` will give.
  [[nodiscard]] std::uint64_t coming_offset() const noexcept { return next_.offset; }

  /// Where our next message is. Call it once for each message.
  ring_offset next_offset(std::uint64_t /*message*/) noexcept {
    const ring_offset at = next_;
    next_.advance<true>(addresses_);
    return at;
  }

  void wait_for_event(watchdog& watch) const noexcept { cq_waiter_.wait_for_event(watch); }

  timestamp_log& timestamps() noexcept { return timestamps_; }

 private:
  cq_waiter cq_waiter_;
  send_schedule schedule_;
  timestamp_log timestamps_;
  loop_result& found_;
  address_ring addresses_;
  ring_offset next_;
  std::uint64_t lateness_weight_;
  ticks peer_gap_;
  ticks stamp_ = 0;
  ticks interval_ = 0;  ///< Between the latest two posts.
  // A row may consist of several loops, so these start from the time of the earlier ones.
  ticks taken_;
  ticks scheduled_;
  std::span<ticks> room_;  ///< The unused end of the list of samples.
};

}  // namespace verbench::detail
