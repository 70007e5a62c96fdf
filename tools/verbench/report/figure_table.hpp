#pragma once

#include <string_view>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::reporting {

/// A row for each size and file, with those of the main figures that the test has.
table figure_table(const digest& all, const subject& test);

/// How that table sums up rounds, in a sentence. Empty if no test was repeated.
std::string_view note_on_rounds(const digest& all);

}  // namespace verbench::tools::reporting
