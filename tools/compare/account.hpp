#pragma once

#include <string>

#include "compare/comparison.hpp"

namespace verbench::tools::comparing {

/// All that was found, and how it was judged. It is safe for a terminal.
std::string account_of(const comparison& found);

}  // namespace verbench::tools::comparing
