#pragma once
// Text helpers for the summaries of tests and of fabrics.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"

namespace verbench::tools::results {

using text_lines = std::vector<std::string>;

/// A title and its indented items, escaped for a terminal. Empty if there are no items.
std::string section(std::string_view title, const text_lines& items);
std::string environment_section(const text_lines& differences);

/// Describes one input, such as "OLD: a.json (suite quick, started ...)".
std::string file_heading(std::string_view side, const saved_result& result);
/// A line for each key whose value has changed.
text_lines fact_differences(const facts& older, const facts& newer, bool absence_counts = true);

/// Says why `test` is not compared, and how to compare it anyway.
std::string other_memory_text(std::string_view test, const test_memory& older,
                              const test_memory& newer);
/// Such as "host -> CUDA to host".
std::string memory_change(const test_memory& older, const test_memory& newer);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);
std::string figure_text(double value);
/// "+3.4%" for a ratio of 1.034.
std::string percent_text(double ratio);

}  // namespace verbench::tools::results
