#pragma once
// Which of the differences between two results are regressions.

#include <vector>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

/// From tests that are matched and rows that are judged.
std::vector<regression> regressions_in(const comparison& found);

}  // namespace verbench::tools::results
