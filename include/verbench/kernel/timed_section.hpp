#pragma once

#include <sched.h>

#include <chrono>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/measure/disturbance.hpp>

namespace verbench::detail {

/// Returns the time at `due`, or when told to give up. Until the last moment it lets other threads
/// have the core, since one of them may be due sooner.
ticks spin_until(ticks due, ticks time, ticks last_moment, auto give_up) noexcept {
  for (; time < due && !give_up(); time = now()) {
    if (due - time > last_moment) ::sched_yield();
  }
  return time;
}

inline ticks last_moment_of(const job& work) noexcept {
  return work.clock.to_ticks(std::chrono::microseconds(50));
}

/// Waits for the common start, and counts the thread's CPU time and what disturbs it from then
/// until it is destroyed.
class shift {
 public:
  shift(const job& work, outcome& found) noexcept : found_(found) {
    spin_until(work.start, now(), last_moment_of(work), [] { return false; });
    usage_.restart();
  }
  shift(const shift&) = delete;
  shift& operator=(const shift&) = delete;
  ~shift() { usage_.add_to(found_.cpu_ns, found_.disturbed); }

 private:
  outcome& found_;
  thread_usage usage_;
};

}  // namespace verbench::detail
