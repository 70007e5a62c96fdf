#pragma once

#include <cstddef>

#include "mpi/fabric/arguments.hpp"
#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

/// Assigns a port by this rank's index on its host, round-robin. If there is no usable port, the
/// returned member has a `problem`.
member choose_port(const arguments& args, std::size_t index);

}  // namespace verbench::tools::mpi::fabric
