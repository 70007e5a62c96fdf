#pragma once

#include <string_view>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

/// A row for each size and file, with those of the main figures that the test has.
table figure_table(const grouped_results& all, const test_group& test);

/// How that table sums up rounds, in a sentence. Empty if no test was repeated.
std::string_view note_on_rounds(const grouped_results& all);

}  // namespace verbench::tools::report
