#pragma once
// Finds the smallest things that explain the bad runs of a scan.

#include <optional>
#include <span>
#include <vector>

#include "mpi/fabric/findings.hpp"

namespace verbench::tools::mpi::fabric {

/// Each bad record is in at least one outlier, unless one of its ranks `is_known_bad`.
std::vector<outlier> assign_blame(std::span<const flow_record> records,
                                  std::span<const member> members, const layout& places,
                                  bool symmetric, const std::vector<bool>& is_known_bad);

/// A rank on the switch that is at an end of every flow. Empty unless there is exactly one such.
std::optional<rank> common_switch(const layout& places, std::span<const flow> flows);

}  // namespace verbench::tools::mpi::fabric
