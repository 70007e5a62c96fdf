#pragma once
// Runs a pattern, and then looks into whatever stands out. It knows neither MPI nor a device.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "mpi/fabric/findings.hpp"
#include "mpi/fabric/schedule.hpp"

namespace verbench::tools::mpi::fabric {

struct scan_plan {
  fabric::schedule schedule;
  fabric::metric metric;
  std::uint32_t cores_per_end = 1;
  /// Runs these flows at once, and gives a reading for each.
  std::function<std::vector<run_result>(std::span<const flow>)> measure;
  std::function<void(std::uint32_t rounds_done)> on_round{};
  /// Gets each first run as soon as it has ended.
  std::function<void(std::span<const flow_record>)> on_records{};
};

/// Ranks with a problem are left out from the moment that they have it.
findings scan_fabric(const scan_plan& plan, std::span<const member> members);

}  // namespace verbench::tools::mpi::fabric
