#pragma once
// Runs a pattern, then investigates the slow and failed runs. Independent of MPI and of devices.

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
  /// Runs these flows concurrently, and returns a result for each.
  std::function<std::vector<run_result>(std::span<const flow>)> measure;
  std::function<void(std::uint32_t rounds_done)> on_round{};
  /// Called with each batch of first runs as soon as it ends.
  std::function<void(std::span<const flow_record>)> on_records{};
};

/// A rank is left out of all later runs once its `problem` is set.
findings scan_fabric(const scan_plan& plan, std::span<const member> members);

}  // namespace verbench::tools::mpi::fabric
