#pragma once

#include <algorithm>
#include <cstdint>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// When each message of a latency test leaves: after a gap, or at a fixed rate.
///
/// At a fixed rate the times are set in advance. A stall therefore makes every message late that
/// fell due meanwhile, and is counted once for each of them.
class schedule {
 public:
  explicit schedule(const job& work) noexcept
      : gap_(work.rare.gap), period_(work.rare.burst_period), unscheduled_(work.warmup + 1) {}

  /// Spins until the next message is due, and returns the time then.
  ticks await_turn(ticks time, const watchdog& watch) noexcept {
    if (period_ == 0) {
      due_ = time + gap_;
    } else if (unscheduled_ != 0) {
      --unscheduled_;
      due_ = time;
    } else {
      due_ += period_;
    }
    while (time < due_ && !watch.told_to_stop()) time = now();
    if (period_ != 0) lateness_ = time - std::min(time, due_);
    return time;
  }

  /// Of the latest message.
  [[nodiscard]] ticks lateness() const noexcept { return lateness_; }

 private:
  ticks gap_;
  ticks period_;
  std::uint64_t unscheduled_;  ///< The warm-up, and then the message that sets the beat.
  ticks due_ = 0;
  ticks lateness_ = 0;
};

}  // namespace verbench::detail
