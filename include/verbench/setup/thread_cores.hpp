#pragma once
// Deals the cores to a run's threads, and says when there are too few.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <fmt/format.h>

#include <verbench/setup/run_plan.hpp>

namespace verbench::detail {

/// The server takes its cores from the end of the list, so two sides on one host rarely share
/// one.
inline std::vector<std::uint32_t> choose_cores(std::vector<std::uint32_t> usable,
                                               const run_plan& plan, bool in_process) {
  const options& opts = plan.opts;
  const std::uint32_t threads = or_default(opts.threads, 1);
  if (plan.side == role::server) std::ranges::reverse(usable);
  const bool both_spin =
      plan.any_verb(consumes_recv) || is_ping_pong(plan.variant) || opts.bidirectional;
  const bool both_here = both_spin && in_process;
  const bool spins = plan.sends() || plan.receives() || in_process;
  if (spins && std::size_t{threads} * (both_here ? 2 : 1) > usable.size()) {
    notify(opts, fmt::format("`threads` {}{} is more than the {} core{} that this process may "
                             "use, so threads will take turns and the figures will suffer",
                             threads, both_here ? " on each side" : "", usable.size(),
                             usable.size() == 1 ? "" : "s"));
  }
  std::vector<std::uint32_t> cores(threads);
  for (std::size_t i = 0; i < cores.size(); ++i) cores[i] = usable[i % usable.size()];
  return cores;
}

/// A test of fewer round trips usually ends before the monitor thread first wakes.
inline void notify_of_shared_cpu(const run_plan& plan, const settings& in_force) {
  const bool is_long = in_force.duration_s != 0 ||
                       in_force.iterations * in_force.sizes.size() * in_force.rounds >= 10'000;
  if (!plan.latency() || !plan.sends() || !is_long) return;
  notify(plan.opts,
         "this process may use only one CPU, so the thread that watches the peer interrupts the "
         "test every 50 ms, which raises the maximum latency; allow more CPUs, and choose one "
         "with `cores`");
}

}  // namespace verbench::detail
