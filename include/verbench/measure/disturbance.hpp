#pragma once
// What the kernel has counted of a thread's CPU time, and of the time that was taken from it.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/system.hpp>

namespace verbench::detail {

inline std::uint64_t involuntary_switches() noexcept {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return static_cast<std::uint64_t>(usage.ru_nivcsw);
}

/// Since boot, and over all of this host's CPUs.
inline std::optional<std::uint64_t> steal_ns() {
  std::ifstream file("/proc/stat");
  std::string label;
  file >> label;
  std::uint64_t clock_ticks = 0;
  for (int column = 1; column <= 8; ++column) file >> clock_ticks;
  if (!file) return std::nullopt;
  return clock_ticks * (1'000'000'000 / static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK)));
}

/// Steal time is the host's, and so is not summed.
inline void add(disturbance& total, const disturbance& part) noexcept {
  total.elapsed_ns += part.elapsed_ns;
  total.involuntary_switches += part.involuntary_switches;
  if (part.run_queue_wait_ns)
    total.run_queue_wait_ns = total.run_queue_wait_ns.value_or(0) + *part.run_queue_wait_ns;
}

/// Of the thread that makes it. Each call takes three system calls.
class thread_usage {
 public:
  void restart() noexcept { last_ = read(); }

  /// Adds all since the last call to either function.
  void add_to(std::uint64_t& cpu_ns, disturbance& total) noexcept {
    const totals before = last_;
    last_ = read();
    cpu_ns += last_.cpu_ns - before.cpu_ns;
    disturbance part{last_.wall_ns - before.wall_ns, last_.switches - before.switches};
    if (last_.wait_ns && before.wait_ns) part.run_queue_wait_ns = *last_.wait_ns - *before.wait_ns;
    add(total, part);
  }

 private:
  struct totals {
    std::uint64_t wall_ns = 0;
    std::uint64_t cpu_ns = 0;
    std::uint64_t switches = 0;
    std::optional<std::uint64_t> wait_ns;
  };

  [[nodiscard]] totals read() const noexcept {
    return {steady_ns(), thread_cpu_ns(), involuntary_switches(), run_queue_wait_ns()};
  }

  /// The second number of the file.
  [[nodiscard]] std::optional<std::uint64_t> run_queue_wait_ns() const noexcept {
    std::array<char, 64> text{};
    if (::pread(schedstat_.get(), text.data(), text.size() - 1, 0) <= 0) return std::nullopt;
    std::uint64_t wait_ns = 0;
    const char* const second = text.data() + std::string_view(text.data()).find(' ') + 1;
    std::from_chars(second, text.data() + text.size(), wait_ns);
    return wait_ns;
  }

  descriptor schedstat_{::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)};
  totals last_ = read();
};

}  // namespace verbench::detail
