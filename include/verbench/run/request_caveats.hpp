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
  if (settings.data_validation && !measures_validated_batches(settings)) {
    notices.emplace_back(
        "the pauses of `data_validation` would hide queueing, so each row runs twice: first with "
        "every byte checked and no probe, and then unchecked for the figures");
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
