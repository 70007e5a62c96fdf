#pragma once
// A report as HTML, Markdown and CSV. docs/reports.md describes them.

#include <cstddef>
#include <string>

#include "report/grouped_results.hpp"

namespace verbench::tools::report {

/// More charts would make the page slow to open.
inline constexpr std::size_t max_charted_tests = 200;

std::string html_report(const grouped_results& all);
std::string markdown_report(const grouped_results& all);
std::string csv_report(const grouped_results& all);

// The same three formats for a fabric result.
std::string fabric_html_report(const results::saved_result& saved);
std::string fabric_markdown_report(const results::saved_result& saved);
std::string fabric_csv_report(const results::saved_result& saved);

}  // namespace verbench::tools::report
