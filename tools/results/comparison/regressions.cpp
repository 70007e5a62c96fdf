#include "results/comparison/regressions.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/comparison/format.hpp"

namespace verbench::tools::results {
namespace {

std::optional<std::string> failure_or_slowdown(const compared_test& test) {
  if (test.newly_fails()) return "fails now";
  const auto worse = std::ranges::count_if(test.rows, [](const compared_row& row) {
    return row.found.verdict == change_verdict::worse;
  });
  if (worse != 0) return fmt::format("worse in {} of {}", worse, counted(test.rows.size(), "row"));
  if (!test.sizes_lost_figure.empty())
    return fmt::format("no figure now at {} bytes", fmt::join(test.sizes_lost_figure, ", "));
  return std::nullopt;
}

/// What an unfinished result lacks may only not have had its turn.
std::optional<std::string> absence_in(const compared_test& test, const saved_result& newer) {
  // A suite records a row once it has ended, but a benchmark that was stopped reads as a skip.
  const bool has_ended = newer.finished || newer.kind == origin::suite;
  if (has_ended && test.newly_skipped()) return "is skipped now";
  if (newer.finished && test.newer->outcome != verdict::skip && !test.sizes_only_older.empty())
    return fmt::format("lacks {} bytes now", fmt::join(test.sizes_only_older, ", "));
  return std::nullopt;
}

}  // namespace

std::vector<regression> regressions_in(const comparison& found) {
  std::vector<regression> all;
  for (const compared_test& test : found.tests) {
    if (test.has_known_failure()) continue;
    if (std::optional<std::string> harm = failure_or_slowdown(test)) {
      all.push_back({test.newer->name, std::move(*harm)});
    } else if (std::optional<std::string> absence = absence_in(test, *found.newer)) {
      all.push_back({test.newer->name, std::move(*absence), true});
    }
  }
  for (const saved_test* test : found.only_older) {
    if (found.newer->finished && test->outcome != verdict::skip)
      all.push_back({test->name, "is absent now", true});
  }
  if (found.chosen.allow_missing)
    std::erase_if(all, [](const regression& each) { return each.is_absence; });
  return all;
}

}  // namespace verbench::tools::results
