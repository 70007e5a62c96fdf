#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::comparing {

std::size_t unclear_rows(const comparison& found);

/// A line that says what one of the files is.
std::string introduce(std::string_view side, const results::saved_result& result);

/// All that was found, and how it was judged. It is safe for a terminal.
std::string account_of(const comparison& found);

}  // namespace verbench::tools::comparing
