#pragma once
// A report as HTML, Markdown and CSV. docs/reports.md describes them.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/baseline.hpp"
#include "report/grouped_results.hpp"
#include "results/comparison/trend/trend.hpp"

namespace verbench::tools::report {

/// More charts would make the page slow to open.
inline constexpr std::size_t max_charted_tests = 200;

/// What a report says about how its files relate to each other.
struct judgements {
  std::optional<baseline_comparison> baseline{};
  results::trends trends{};
  bool is_short = false;           ///< Leave out the sections about single runs.
  bool shows_latest_only = false;  ///< Those sections leave out the earlier runs of a trend.
  std::vector<std::string> notes{};
};

std::string html_report(const grouped_results& all, const judgements& judged = {});
std::string markdown_report(const grouped_results& all, const judgements& judged = {});
std::string csv_report(const grouped_results& all, const judgements& judged = {});

// The same three formats for a fabric result, which has no trend.
std::string fabric_html_report(const results::saved_result& saved, const judgements& judged = {});
std::string fabric_markdown_report(const results::saved_result& saved,
                                   const judgements& judged = {});
std::string fabric_csv_report(const results::saved_result& saved);

}  // namespace verbench::tools::report
