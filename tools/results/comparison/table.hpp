#pragma once

#include <string>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::comparing {

/// A header, and a line for each row. Empty if there are no rows.
std::string table_of(const comparison& found);

}  // namespace verbench::tools::comparing
