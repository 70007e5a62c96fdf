#pragma once
// Chooses a report's charts. Both functions return HTML, which is empty if nothing can be drawn.

#include <string>

#include "report/grouped_results.hpp"

namespace verbench::tools::report {

/// Different tests side by side, if they are few enough to tell apart.
std::string overview_charts(const grouped_results& all);

/// One test, with its files overlaid.
std::string charts_of(const grouped_results& all, const test_group& test);

}  // namespace verbench::tools::report
