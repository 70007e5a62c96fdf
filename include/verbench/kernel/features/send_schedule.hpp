#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <verbench/kernel/timed_section.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Decides when each message of a latency test is posted: after a gap, or at a fixed rate.
///
/// At a fixed rate, the times are set in advance. So a stall makes every message late that fell due
/// during it, and counts in each of their samples.
class send_schedule {
 public:
  explicit send_schedule(const loop_args& args) noexcept
      : gap_(args.features.gap),
        period_(args.features.burst_period),
        phase_(args.features.phase),
        duration_(args.timed() ? args.duration : never / 2),
        last_moment_(period_ != 0 ? last_moment_of(args) : never),
        unscheduled_(args.warmup + 1) {}

  /// Spins until the next message is due, and returns the time then.
  ticks await_due(ticks time, const watchdog& watch) noexcept {
    if (period_ == 0) {
      due_ = time + gap_;
    } else if (unscheduled_ != 0) {
      --unscheduled_;
      due_ = time;
      end_ = time + duration_;
    } else {
      due_ += period_ + std::exchange(phase_, 0);
    }
    if (time < due_) time = spin(time, watch);
    if (period_ != 0) lateness_ = time - std::min(time, due_);
    return time;
  }

  [[nodiscard]] ticks period() const noexcept { return period_; }

  /// How long after its due time the latest message was posted.
  [[nodiscard]] ticks lateness() const noexcept { return lateness_; }

 private:
  [[gnu::noinline]] [[nodiscard]] ticks spin(ticks time, const watchdog& watch) const noexcept {
    return spin_until(std::min(due_, end_), time, last_moment_, [&] {
      watch.answer_observer();
      return watch.stop_requested();
    });
  }

  ticks gap_;
  ticks period_;
  ticks phase_;
  ticks duration_;
  ticks last_moment_;
  std::uint64_t unscheduled_;  ///< The warm-up and the first measured message go at once.
  ticks due_ = 0;
  ticks end_ = never;  ///< No wait lasts beyond the end of a timed run.
  ticks lateness_ = 0;
};

}  // namespace verbench::detail
