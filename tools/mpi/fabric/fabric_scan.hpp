#pragma once
// Runs a pattern, then investigates the slow and failed runs. Independent of MPI and of devices.

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "mpi/fabric/findings.hpp"
#include "mpi/fabric/schedule.hpp"

namespace verbench::tools::mpi::fabric {

struct scan_plan {
  fabric::schedule schedule;
  fabric::metric metric;
  std::uint32_t cores_per_end = 1;
  measure_function measure;
  std::uint16_t labels = 0;          ///< --paths
  std::vector<outlier> bad_ports{};  ///< Known before any run. They explain their ranks' runs.
  /// Called after each "round" or "flow label".
  std::function<void(std::string_view unit, std::uint32_t done, std::uint32_t all)> on_progress{};
  /// Called with each batch of first runs as soon as it ends.
  std::function<void(std::span<const flow_record>)> on_records{};
};

/// A rank is left out of all later runs once its `problem` is set. Throws `error` if the plan does
/// not fit these ranks.
findings scan_fabric(const scan_plan& plan, std::span<const member> members, const layout& places);

}  // namespace verbench::tools::mpi::fabric
