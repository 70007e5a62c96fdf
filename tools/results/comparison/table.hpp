#pragma once

#include <string>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

/// A header, and a line for each row. Empty if there are no rows.
std::string table_of(const comparison& found);

}  // namespace verbench::tools::results
