#pragma once
// A thread's CPU time, and the time that it was kept from running, as Linux counts them.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

inline std::uint64_t involuntary_switches() noexcept {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return static_cast<std::uint64_t>(usage.ru_nivcsw);
}

/// The time that a hypervisor has taken from each of this host's CPUs. Empty where unknown.
inline std::vector<std::uint64_t> steal_ns_by_cpu() {
  const auto tick_ns = 1'000'000'000 / static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
  std::vector<std::uint64_t> stolen;
  std::ifstream file("/proc/stat");
  for (std::string label, rest; file >> label && label.starts_with("cpu");
       std::getline(file, rest)) {
    std::uint64_t clock_ticks = 0;
    for (int column = 1; column <= 8; ++column) file >> clock_ticks;
    if (file && label != "cpu") stolen.push_back(clock_ticks * tick_ns);
  }
  return stolen;
}

/// The largest increase on any one CPU, because a loop runs on one CPU.
inline std::optional<std::uint64_t> most_stolen_ns(const std::vector<std::uint64_t>& before,
                                                   const std::vector<std::uint64_t>& now) {
  if (now.empty() || now.size() != before.size()) return std::nullopt;
  std::uint64_t most = 0;
  for (std::size_t cpu = 0; cpu < now.size(); ++cpu)
    most = std::max(most, now[cpu] - std::min(now[cpu], before[cpu]));
  return most;
}

/// Steal time is left out, because it is counted for the host and not for each thread.
inline void add(disturbance& total, const disturbance& part) noexcept {
  total.elapsed_ns += part.elapsed_ns;
  total.involuntary_switches += part.involuntary_switches;
  if (part.run_queue_wait_ns)
    total.run_queue_wait_ns = total.run_queue_wait_ns.value_or(0) + *part.run_queue_wait_ns;
}

/// The usage of the thread that constructs it. Each call takes three system calls.
class thread_usage {
 public:
  void restart() noexcept { last_ = read(); }

  /// Adds the usage since the last call of `restart` or `add_to`.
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

  /// The second number in schedstat.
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
