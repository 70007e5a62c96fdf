#pragma once
// The CPUs that a thread may run on.

#include <sched.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/error.hpp>

namespace verbench::detail {

/// The most that Linux can be built for. One cpu_set_t holds 1,024, and sched_getaffinity refuses
/// it on a host that could have more, even if fewer are present.
inline constexpr std::uint32_t max_cpus = 8192;

using cpu_mask = std::array<cpu_set_t, max_cpus / CPU_SETSIZE>;

/// The calling thread's CPUs, in ascending order.
inline std::vector<std::uint32_t> allowed_cpus() {
  cpu_mask mask{};
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) fail_to("read the CPU affinity");
  std::vector<std::uint32_t> cpus;
  for (std::uint32_t cpu = 0; cpu < max_cpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

/// Moves the calling thread to those of `cpus` that it can use. Returns false, with errno, if there
/// is none.
inline bool try_move_to_cpus(std::span<const std::uint32_t> cpus) {
  cpu_mask mask{};
  for (const std::uint32_t cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return ::sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace verbench::detail
