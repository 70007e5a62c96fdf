#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

std::size_t unclear_rows(const comparison& found);

/// A line that says what one of the files is.
std::string file_heading(std::string_view side, const saved_result& result);

/// All that was found, and how it was judged. It is safe for a terminal.
std::string summary_text(const comparison& found);

}  // namespace verbench::tools::results
