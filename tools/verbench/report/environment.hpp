#pragma once
// The hosts and the settings that the figures came from.

#include <string>
#include <string_view>
#include <vector>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

// How a table shows a key and a value.
std::string title_of(std::string_view key);
std::string yes_or_no(std::string_view value);

/// A column for each end. A value is marked if it differs from the first file's at the same end,
/// or, with one file, from the other end's.
table environment_table(const grouped_results& all);

/// A sentence that lists the main settings. Empty if there are none.
std::string settings_of(const results::facts& options);

/// One sentence for the main settings that all files share, and one for every setting that differs.
std::vector<std::string> settings_of(const test_group& test);

}  // namespace verbench::tools::report
