#pragma once
// What a rank knows of its own host's ports.

#include <string>
#include <vector>

#include "mpi/fabric/arguments.hpp"
#include "mpi/fabric/port_assignment.hpp"

namespace verbench::tools::mpi::fabric {

std::string local_host_name();

/// The ports that -d, -i and --unused allow, whatever their state.
port_list list_local_ports(const arguments& args);

/// The names in --unused that fit none of this host's ports.
std::vector<std::string> unknown_unused_names(const arguments& args);

/// This rank on the port that it was given. If it cannot use that, the member has a `problem`.
member take_port(const assignment& given);

}  // namespace verbench::tools::mpi::fabric
