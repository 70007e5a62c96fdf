#pragma once

#include <string_view>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

/// A row for each size and file. Columns for figures that the test lacks are left out.
table figure_table(const grouped_results& all, const test_group& test);

/// A sentence on how the table combines rounds. Empty if no test was repeated.
std::string_view note_on_rounds(const grouped_results& all);

}  // namespace verbench::tools::report
