#pragma once
// Runs pairs with one flow label after another, since switches choose an ECMP path by the label.

#include <cstdint>

#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/runner.hpp"

namespace verbench::tools::mpi::fabric {

/// Each label up to this one gives another UDP source port.
inline constexpr std::uint16_t max_labels = 16383;

/// Only RoCE turns the label into something that switches hash.
inline bool routes_by_label(const host& end) { return end.network() == "RoCE"; }

/// Sweeps the labels from 1 to `plan.labels` over pairs that the scan found good. Adds their
/// records to `found`, and an outlier for each label that is bad for some pair.
void sweep_paths(const scan_plan& plan, const layout& places, const runner& runs, findings& found);

}  // namespace verbench::tools::mpi::fabric
