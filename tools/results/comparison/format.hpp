#pragma once
// Text helpers for the summaries of tests and of fabrics.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "common/counted.hpp"
#include "results/comparison/differences.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

using text_lines = std::vector<std::string>;

/// A title and its indented items, escaped for a terminal. Empty if there are no items.
std::string section(std::string_view title, const text_lines& items);
std::string environment_section(const text_lines& items);

/// Describes one input, such as "OLD: a.json (suite quick, started ...)".
std::string file_heading(std::string_view side, const saved_result& result);
bool ran_on_software_device(const saved_result& result);
/// A line for each difference, with the tests that have it, or their number if they are many.
text_lines lines_about(const differences& found);

/// Says why `test` is not compared, and how to compare it anyway.
std::string other_memory_text(std::string_view test, const test_memory& older,
                              const test_memory& newer);

/// The first `most` lines, and then "and N others".
text_lines truncated(text_lines all, std::size_t most);
/// "1 row", "2 rows".
std::string figure_text(double value);
/// "+3.4%" for a ratio of 1.034.
std::string percent_text(double ratio);

}  // namespace verbench::tools::results
