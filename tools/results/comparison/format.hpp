#pragma once
// The pieces that any account is written with.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools::results {

using text_lines = std::vector<std::string>;

/// Safe for a terminal. Empty if there are no items.
std::string section(std::string_view title, const text_lines& items);
std::string environment_section(const text_lines& differences);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);
std::string figure_text(double value);
/// "+3.4%" for a ratio of 1.034.
std::string percent_text(double ratio);

}  // namespace verbench::tools::results
