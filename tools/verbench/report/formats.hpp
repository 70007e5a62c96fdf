#pragma once
// The three forms of a report. docs/reports.md describes them.

#include <cstddef>
#include <string>

#include "report/grouped_results.hpp"

namespace verbench::tools::report {

/// More would make a page that a browser labours over, and that nobody reads.
inline constexpr std::size_t max_charted_tests = 200;

std::string html_report(const grouped_results& all);
std::string markdown_report(const grouped_results& all);
std::string csv_report(const grouped_results& all);

// The same, for a result that is a fabric's.
std::string fabric_html_report(const results::saved_result& saved);
std::string fabric_markdown_report(const results::saved_result& saved);
std::string fabric_csv_report(const results::saved_result& saved);

}  // namespace verbench::tools::report
