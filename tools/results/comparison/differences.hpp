#pragma once
// Differences in hosts and options that could explain a change, one line for each.

#include <string>
#include <vector>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

std::vector<std::string> fact_differences(const facts& older, const facts& newer,
                                          bool absence_counts = true);

std::vector<std::string> environment_differences(const comparison& found);

/// A difference that several tests share is listed once.
std::vector<std::string> option_differences(const comparison& found);

}  // namespace verbench::tools::results
