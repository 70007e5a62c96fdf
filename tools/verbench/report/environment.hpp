#pragma once
// The hosts and the settings that the figures came from.

#include <string>
#include <string_view>
#include <vector>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

// A fact's key and its value, as a table shows them.
std::string title_of(std::string_view key);
std::string yes_or_no(std::string_view value);

/// A column for each end. A value is marked if it differs from the first file's at the same end,
/// or, with one file, from the other end's.
table environment_table(const grouped_results& all);

/// A sentence for the main ones. Empty if there are none.
std::string settings_of(const results::facts& options);

/// A sentence for the main settings that a test's files share, and one for all that they do not.
std::vector<std::string> settings_of(const test_group& test);

}  // namespace verbench::tools::report
