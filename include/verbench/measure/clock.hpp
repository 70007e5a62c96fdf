#pragma once
// The CPU's time stamp counter, whose rate does not depend on the core's frequency.

#include <time.h>  // NOLINT(modernize-deprecated-headers): POSIX's clocks

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <thread>

namespace verbench::detail {

using ticks = std::uint64_t;
inline constexpr ticks never = std::numeric_limits<ticks>::max();

inline std::uint64_t steady_ns() noexcept {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

/// The CPU time that the calling thread has used. It takes a system call.
inline std::uint64_t thread_cpu_ns() noexcept {
  timespec used{};
  if (::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) != 0) return 0;
  return static_cast<std::uint64_t>((used.tv_sec * 1'000'000'000LL) + used.tv_nsec);
}

inline ticks now() noexcept {
#if defined(__x86_64__) && !defined(VERBENCH_PORTABLE_CLOCK)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__) && !defined(VERBENCH_PORTABLE_CLOCK)
  ticks count = 0;
  // Without the barrier the counter may be read ahead of the poll that it times.
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
  return count;
#else
  return steady_ns();
#endif
}

/// Converts between ticks and nanoseconds.
class timebase {
 public:
  timebase() = default;
  explicit timebase(double ns_per_tick) : ns_per_tick_(ns_per_tick) {}

  /// Measures the counter against the system's steady clock, to about 1 part in 20,000. That
  /// takes a millisecond or two, and at most 50 where reading a clock is slow.
  static timebase calibrate() {
    using std::chrono::nanoseconds;
    const reading first = tightest_reading();
    std::this_thread::sleep_for(std::clamp<nanoseconds>(nanoseconds(first.spread_ns * 20'000),
                                                        std::chrono::milliseconds(1),
                                                        std::chrono::milliseconds(50)));
    const reading last = tightest_reading();
    return timebase(static_cast<double>(last.ns - first.ns) /
                    static_cast<double>(last.count - first.count));
  }

  [[nodiscard]] double ns_per_tick() const { return ns_per_tick_; }
  [[nodiscard]] std::uint64_t to_ns(ticks count) const {
    return static_cast<std::uint64_t>(static_cast<double>(count) * ns_per_tick_);
  }
  [[nodiscard]] ticks to_ticks(std::chrono::nanoseconds time) const {
    return static_cast<ticks>(static_cast<double>(time.count()) / ns_per_tick_);
  }

 private:
  struct reading {
    ticks count;
    std::uint64_t ns;
    std::uint64_t spread_ns;
  };

  /// Reads both clocks at one instant. An interrupt can spoil a try, so it takes the best of 16.
  static reading tightest_reading() {
    reading best{0, 0, std::numeric_limits<std::uint64_t>::max()};
    for (int attempt = 0; attempt < 16; ++attempt) {
      const std::uint64_t before = steady_ns();
      const ticks count = now();
      const std::uint64_t spread = steady_ns() - before;
      if (spread < best.spread_ns) best = {count, before + (spread / 2), spread};
    }
    return best;
  }

  double ns_per_tick_ = 1;
};

}  // namespace verbench::detail
