#pragma once

#include <sched.h>

#include <chrono>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/measure/disturbance.hpp>

namespace verbench::detail {

/// Spins from `time` until `due` or until `give_up()`, and returns the time then. It yields the
/// core until `last_moment` before `due`, because another thread may be due sooner.
ticks spin_until(ticks due, ticks time, ticks last_moment, auto give_up) noexcept {
  for (; time < due && !give_up(); time = now()) {
    if (due - time > last_moment) ::sched_yield();
  }
  return time;
}

inline ticks last_moment_of(const loop_args& args) noexcept {
  return args.clock.to_ticks(std::chrono::microseconds(50));
}

/// Waits for the agreed start. From then until it is destroyed, it counts the thread's CPU time and
/// the time that the thread was kept from running.
class timed_section {
 public:
  [[gnu::noinline]] timed_section(const loop_args& args, loop_result& found) noexcept
      : found_(found) {
    spin_until(args.start, now(), last_moment_of(args), [] { return false; });
    usage_.restart();
  }
  timed_section(const timed_section&) = delete;
  timed_section& operator=(const timed_section&) = delete;
  [[gnu::noinline]] ~timed_section() { usage_.add_to(found_.cpu_ns, found_.disturbed); }

 private:
  loop_result& found_;
  thread_usage usage_;
};

}  // namespace verbench::detail
