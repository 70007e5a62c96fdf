#pragma once

#include <sched.h>

#include <chrono>
#include <cstdint>

#include <verbench/kernel/job.hpp>

namespace verbench::detail {

/// Waits for the common start, and counts the thread's CPU time from then until it is destroyed.
class shift {
 public:
  shift(const job& work, outcome& found) noexcept : total_ns_(found.cpu_ns) {
    // A thread that has yet to start may need this core.
    const ticks last_moment = work.clock.to_ticks(std::chrono::microseconds(50));
    for (ticks time = now(); time < work.start; time = now()) {
      if (work.start - time > last_moment) ::sched_yield();
    }
    began_ns_ = thread_cpu_ns();
  }
  shift(const shift&) = delete;
  shift& operator=(const shift&) = delete;
  ~shift() { total_ns_ += thread_cpu_ns() - began_ns_; }

 private:
  std::uint64_t& total_ns_;
  std::uint64_t began_ns_;
};

}  // namespace verbench::detail
