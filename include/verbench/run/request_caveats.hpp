#pragma once
// What a user must know to read the figures of a mix or of a large working set.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/setup/draw_requests.hpp>
#include <verbench/setup/run_plan.hpp>

namespace verbench::detail {

inline std::vector<std::string> caveats_of_requests(const run_plan& plan,
                                                    const settings& settings) {
  std::vector<std::string> notices;
  if (!settings.uses_rings() || !plan.sends()) return notices;
  const working_set memory(plan.variant, settings);
  const std::uint64_t stride = std::max<std::uint64_t>(memory.cells().stride, settings.cycle_bytes);
  if (const std::uint64_t places = memory.bytes() / stride; places > most_requests) {
    notices.push_back(
        fmt::format("at most {} requests are prebuilt, so they reach at most {:.0f}% "
                    "of the pages of `working_set_bytes`",
                    most_requests, 100.0 * most_requests / static_cast<double>(places)));
  }
  if (plan.opts.access && !plan.opts.working_set_bytes) {
    notices.push_back(fmt::format(
        "`access` chooses among only {} bytes; give `working_set_bytes` for more", memory.bytes()));
  }
  if (settings.endless) {
    notices.push_back(
        fmt::format("with {}, the load pauses between rows, and no row shows a stall in that pause",
                    why_rings(plan.variant, plan.opts)));
  }
  if (!plan.variant.is_mix()) return notices;
  if (settings.arrivals && settings.data_validation) {
    notices.emplace_back(
        "each burst of `data_validation` starts with empty queues, so the latency is too low for "
        "this load, and a load that is not carried may show only as a lower rate");
  }
  if (!plan.transport().reliable) {
    notices.push_back(
        fmt::format("over {}, a request completes once it has left this NIC, so its "
                    "latency includes no round trip",
                    plan.transport().name));
  } else if (plan.device.iwarp() && !plan.variant.every_verb(is_read_or_atomic)) {
    notices.emplace_back(
        "on iWARP, a send or a write completes once TCP has taken it, so only the "
        "latency of reads includes a round trip");
  }
  return notices;
}

}  // namespace verbench::detail
