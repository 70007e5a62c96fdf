#pragma once

#include "results/json_node.hpp"

namespace verbench::tools::results {

/// One size in one round, of a benchmark or of an MPI test.
measurement read_measurement(const json_node& row);

}  // namespace verbench::tools::results
