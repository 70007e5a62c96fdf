#pragma once

#include <infiniband/verbs.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/readout.hpp>
#include <verbench/measure/disturbance.hpp>

namespace verbench::detail {

/// The cold path of every loop. It checks for stalls and stop requests, answers the observer, and
/// records errors. Here and in the loops, a function that returns bool returns false to stop.
class watchdog {
 public:
  [[gnu::noinline]] watchdog(const loop_args& args, loop_error& problem) noexcept
      : shared_(*args.shared),
        observed_(args.observed),
        problem_(problem),
        millisecond_(args.clock.to_ticks(std::chrono::milliseconds(1))),
        stall_limit_(args.stall_limit),
        no_start_timeout_(args.no_start_timeout) {}

  /// Counts one poll. Returns true when it is time to call `check`.
  bool due() noexcept { return --countdown_ == 0; }

  /// For a poll that takes a microsecond or more. A peer on the same core must not wait for 256.
  void note_slow_poll() noexcept { countdown_ = std::min(countdown_, 8U); }

  /// Makes a check due each millisecond, even if polls are slow. Call it after reading the clock.
  void note_time(ticks time) noexcept {
    if (time >= next_check_) [[unlikely]]
      countdown_ = 1;
  }

  /// Nothing is in flight or due, so the lack of progress is no stall, and no reason to yield.
  void note_idle() noexcept { was_idle_ = true; }

  [[gnu::cold, gnu::noinline]] bool check(std::uint64_t progress) noexcept {
    const ticks time = now();
    countdown_ = polls_between_checks;
    next_check_ = time + millisecond_;
    if (failed()) return false;
    if (stop_requested()) return fail(loop_error::kind::stopped);
    answer_observer();
    if (std::exchange(was_idle_, false) || progress != progress_) {
      progress_ = progress;
      progressed_at_ = time;
      shared_.progress.store(progress, std::memory_order_relaxed);
    } else if (time > progressed_at_ + stall_limit_ && !(no_start_timeout_ && progress == 0)) {
      return fail(loop_error::kind::stalled);
    } else if (core_is_shared_ || time > progressed_at_ + millisecond_) {
      core_is_shared_ = yield_to_another_thread();
    }
    return true;
  }

  [[gnu::cold, gnu::noinline]] bool fail(loop_error::kind what, int code = 0) noexcept {
    problem_ = {.what = what, .code = code};
    return false;
  }

  [[gnu::cold, gnu::noinline]] bool fail(loop_error::kind what, const ibv_wc& completion) noexcept {
    problem_ = loop_error::of(what, completion);
    return false;
  }

  void answer_observer() const noexcept {
    if (observed_ != nullptr) observed_->answer_if_asked();
  }

  [[nodiscard]] bool stop_requested() const noexcept {
    return shared_.stop.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool failed() const noexcept { return problem_.what != loop_error::kind::none; }

 private:
  static constexpr std::uint32_t polls_between_checks = 256;

  /// Returns whether another thread ran. That may be the peer, which cannot answer while we spin.
  static bool yield_to_another_thread() noexcept {
    const std::uint64_t before = involuntary_switches();
    ::sched_yield();
    return involuntary_switches() != before;
  }

  std::uint32_t countdown_ = polls_between_checks;
  ticks next_check_ = 0;
  loop_flags& shared_;
  readout* observed_;
  loop_error& problem_;
  ticks millisecond_;
  ticks stall_limit_;
  bool no_start_timeout_;
  std::uint64_t progress_ = 0;
  ticks progressed_at_ = now();
  bool core_is_shared_ = false;
  bool was_idle_ = false;
};

}  // namespace verbench::detail
