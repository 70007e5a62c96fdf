#pragma once
// Times the creation of flow steering rules. No frame is sent.

#include <infiniband/verbs.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/measure/disturbance.hpp>
#include <verbench/measure/statistics.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/verbs/flow_rule.hpp>

namespace verbench::detail {

/// A timed run destroys its rules whenever it has this many, so that it can last any time.
inline constexpr std::size_t max_rules_in_timed_run = 65536;

/// Creates rules that all differ, and keeps them until it is destroyed.
class flow_rule_timer {
 public:
  explicit flow_rule_timer(const endpoint& self) : self_(self) {}

  /// Returns the time that ibv_create_flow took.
  ticks create_next() {
    const port& device = self_.plan.device;
    flow_rule rule = flow_rule::for_other_source(self_.plan.opts.frames, created_++);
    ibv_flow_attr* const request = rule.request_for(device);
    ibv_qp* const qp = self_.qps.front().qp;
    errno = 0;
    const ticks began = now();
    owned<ibv_flow> made(ibv_create_flow(qp, request));
    const ticks took = now() - began;
    if (!made) throw_refused(errno);
    rules_.push_back(std::move(made));
    return took;
  }

  void keep_fewer_than(std::size_t limit) {
    if (rules_.size() >= limit) rules_.clear();
  }

 private:
  [[noreturn]] void throw_refused(int code) const {
    if (created_ == 1) throw_no_flow_steering(self_.plan.device, code);
    throw_failure(fmt::format("{} took {} flow steering rules, and refuses another: {}",
                              self_.plan.device.label(), rules_.size(), describe_errno(code)),
                  fmt::format("use at most `iterations` {}", rules_.size()));
  }

  const endpoint& self_;
  std::vector<owned<ibv_flow>> rules_;
  std::uint64_t created_ = 0;
};

inline row measure_flow_rules(const endpoint& self, peer_monitor& watch) {
  const settings& settings = self.settings;
  const timebase clock = timebase::calibrate();
  const auto after_s = [&, start = now()](std::uint32_t seconds) {
    return start + clock.to_ticks(std::chrono::seconds(seconds));
  };
  const bool timed = settings.duration_s != 0;
  const ticks end = timed ? after_s(settings.duration_s) : never;
  const ticks window_begin = after_s(settings.margin_s);
  const ticks window_end = timed ? after_s(settings.duration_s - settings.margin_s) : never;

  flow_rule_timer timer(self);
  histogram times;
  std::vector<ticks> samples;
  row made;
  thread_usage usage;
  for (ticks time = now(); timed ? time < end : times.count() < settings.iterations; time = now()) {
    if (watch.shared().stop.load(std::memory_order_relaxed)) watch.check();
    if (timed) timer.keep_fewer_than(max_rules_in_timed_run);
    const ticks took = timer.create_next();
    if (time < window_begin || time >= window_end) continue;
    times.record(took);
    if (self.plan.opts.keep_samples) samples.push_back(took);
  }
  std::uint64_t cpu_ns = 0;
  auto& disturbed =
      self.plan.side == role::client ? made.client_disturbance : made.server_disturbance;
  usage.add_to(cpu_ns, disturbed.emplace());

  if (times.count() == 0)
    throw_failure("no flow steering rule was begun in the measured window", "raise `duration_s`");
  made.iterations = times.count();
  add_samples(made.latency.emplace(summarise(times, clock, false)), samples);
  return made;
}

}  // namespace verbench::detail
