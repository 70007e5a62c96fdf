#include "results/comparison/table.hpp"

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/comparison/format.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_name_length = 80;

std::string interval_text(const change& found) {
  if (!found.interval) return "-";
  return percent_text(found.interval->low) + " to " + percent_text(found.interval->high);
}

std::string_view verdict_text(const compared_test& test, change_verdict verdict) {
  switch (verdict) {
    case change_verdict::same: break;
    case change_verdict::unclear: return "unclear";
    case change_verdict::better: return "improved";
    case change_verdict::worse: return test.has_known_failure() ? "known issue" : "REGRESSED";
  }
  return "same";
}

}  // namespace

std::string table_of(const comparison& found) {
  std::size_t name_width = std::string_view("Test").size();
  std::size_t figure_width = std::string_view("Figure").size();
  for (const compared_test& test : found.tests) {
    for (const compared_row& row : test.rows) {
      name_width = std::max(name_width, std::min(test.newer->name.size(), max_name_length));
      figure_width = std::max(figure_width, info_of(row.which).key.size());
    }
  }
  const auto line = [&](std::string_view name, std::string_view size, std::string_view key,
                        const auto&... figures) {
    return fmt::format("{:<{}}  {:>8}  {:<{}}", name, name_width, size, key, figure_width) +
           fmt::format("  {:>10}  {:>10}  {:>8}  {:>18}  {}\n", figures...);
  };

  std::string body;
  for (const compared_test& test : found.tests) {
    const std::string name = to_printable(test.newer->name.substr(0, max_name_length));
    for (const compared_row& row : test.rows) {
      body += line(name, std::to_string(row.size_bytes), info_of(row.which).key,
                   figure_text(row.found.older), figure_text(row.found.newer),
                   percent_text(row.found.ratio), interval_text(row.found),
                   verdict_text(test, row.found.verdict));
    }
  }
  if (body.empty()) return body;
  return line("Test", "Bytes", "Figure", "Old", "New", "Change", "95% interval", "Verdict") + body;
}

}  // namespace verbench::tools::results
