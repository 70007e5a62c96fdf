#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

std::size_t unclear_rows(const comparison& found);

/// Describes one input, such as "OLD: a.json (suite quick, started ...)".
std::string file_heading(std::string_view side, const saved_result& result);

/// The whole output of a comparison, escaped for a terminal.
std::string summary_text(const comparison& found);

}  // namespace verbench::tools::results
