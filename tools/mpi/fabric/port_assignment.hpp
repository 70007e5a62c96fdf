#pragma once

#include <cstddef>

#include "mpi/fabric/arguments.hpp"
#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

/// This rank, with the port that falls to it as the `place`th on its host. If there is none, the
/// member says why.
member choose_port(const arguments& args, std::size_t index);

}  // namespace verbench::tools::mpi::fabric
