#pragma once
// Learns from short pings how the ports are wired, whatever the test of the scan is.

#include <vector>

#include "mpi/fabric/findings.hpp"
#include "mpi/fabric/runner.hpp"

namespace verbench::tools::mpi::fabric {

/// The ports that are nearer to another rail or leaf than to their own. Bandwidth does not show
/// them if a spine joins the rails.
std::vector<outlier> find_miscabled(const layout& places, const runner& runs);

/// The ranks, in groups whose rails reach each other. A rank that `is_avoided` is not asked.
std::vector<std::vector<rank>> find_joined_rails(const layout& places, const runner& runs,
                                                 const std::vector<bool>& is_avoided);

}  // namespace verbench::tools::mpi::fabric
