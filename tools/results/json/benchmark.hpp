#pragma once

#include "results/json/node.hpp"

namespace verbench::tools::results {

/// One size in one round, of a benchmark or of an MPI test. `other_load` is the share of the
/// host's CPUs that other programs wanted meanwhile.
measurement read_measurement(const json_node& row, double other_load = 0);

}  // namespace verbench::tools::results
