#pragma once
// The output of a comparison.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

std::size_t unclear_rows(const comparison& found);

/// Describes one input, such as "OLD: a.json (suite quick, started ...)".
std::string file_heading(std::string_view side, const saved_result& result);

/// The whole output of a comparison, escaped for a terminal.
std::string summary_text(const comparison& found);

// differences.cpp: changes in hosts and options that could explain a result, one line for each.

std::vector<std::string> fact_differences(const facts& older, const facts& newer,
                                          bool absence_counts = true);

std::vector<std::string> environment_differences(const comparison& found);

/// A difference that several tests share is listed once.
std::vector<std::string> option_differences(const comparison& found);

}  // namespace verbench::tools::results
