#include "compare/account.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "compare/differences.hpp"
#include "compare/phrases.hpp"
#include "compare/table.hpp"
#include "results/saved_fabric.hpp"

namespace verbench::tools::comparing {
namespace {

template <class Condition>
std::size_t rows_where(const std::vector<compared_row>& rows, Condition holds) {
  return static_cast<std::size_t>(std::ranges::count_if(rows, holds));
}

template <class Condition>
std::size_t rows_where(const comparison& found, Condition holds) {
  std::size_t count = 0;
  for (const compared_test& test : found.tests) count += rows_where(test.rows, holds);
  return count;
}

auto judged_as(movement verdict) {
  return [verdict](const compared_row& row) { return row.found.verdict == verdict; };
}

std::string outcome_of(const results::saved_test& test) {
  if (test.outcome == results::verdict::pass) return "PASS";
  std::string text = test.outcome == results::verdict::fail ? "FAIL" : "SKIP";
  if (!test.reason.empty()) text += fmt::format(" ({})", test.reason);
  return text;
}

remarks outcomes(const comparison& found) {
  remarks said;
  for (const compared_test& test : found.tests) {
    const bool unchanged = test.older->outcome == test.newer->outcome;
    if (unchanged && test.newer->outcome != results::verdict::fail) continue;
    said.push_back(fmt::format("{}: {} -> {}", test.newer->name, outcome_of(*test.older),
                               outcome_of(*test.newer)));
    if (test.excused()) said.back() += ", a known issue: " + test.newer->known_issue;
  }
  return said;
}

remarks renamings(const comparison& found) {
  remarks said;
  for (const compared_test& test : found.tests) {
    if (test.older->name != test.newer->name)
      said.push_back(fmt::format("{} -> {}", test.older->name, test.newer->name));
  }
  return said;
}

/// Whole tests, and then the `sizes` of those that both sides have.
remarks uncompared(const std::vector<const results::saved_test*>& tests, const comparison& found,
                   std::vector<std::uint64_t> compared_test::* sizes) {
  remarks said;
  for (const results::saved_test* test : tests)
    said.push_back(fmt::format("{}: {}", test->name, outcome_of(*test)));
  for (const compared_test& test : found.tests) {
    if (!(test.*sizes).empty())
      said.push_back(fmt::format("{} at {} bytes", test.newer->name, fmt::join(test.*sizes, ", ")));
  }
  return said;
}

remarks method(const comparison& found) {
  const auto with_interval =
      rows_where(found, [](const compared_row& row) { return row.found.interval.has_value(); });
  const auto single = rows_where(found, &compared_row::single_round);
  const auto with_zero = rows_where(
      found, [](const compared_row& row) { return !row.found.interval && !row.single_round; });
  const double tolerance = found.chosen.tolerance_percent.value_or(usual_tolerance_percent);
  remarks said;
  if (with_interval != 0) {
    said.push_back(
        fmt::format("{} by interval: a change must stand out from the noise, and pass {:g}%",
                    counted(with_interval, "row"),
                    found.chosen.tolerance_percent.value_or(usual_floor_percent)));
  }
  const bool one_process = found.older->kind == results::origin::benchmark ||
                           found.newer->kind == results::origin::benchmark;
  if (with_interval != 0 && one_process)
    said.emplace_back("a benchmark's rounds share a process, so its reruns may differ by more");
  if (single != 0) {
    said.push_back(
        fmt::format("{} by a tolerance of {:g}%: a single round does not show the noise; use "
                    "--repeat 5, on a benchmark or a suite",
                    counted(single, "row"), tolerance));
  }
  if (with_zero != 0) {
    said.push_back(fmt::format("{} by a tolerance of {:g}%: a figure of 0 gives no interval",
                               counted(with_zero, "row"), tolerance));
  }
  return said;
}

remarks regressions(const comparison& found) {
  remarks said;
  for (const regression& each : found.regressions)
    said.push_back(fmt::format("{}: {}", each.test, each.what));
  if (std::ranges::any_of(found.regressions, &regression::is_absence))
    said.emplace_back("(give --allow-missing if tests or sizes were dropped on purpose)");
  return said;
}

std::string conclusion(const comparison& found) {
  const std::size_t regressed = found.regressions.size();
  return fmt::format("\n{} in {}{}. Rows: {} worse, {} improved, {} unclear, {} the same.\n",
                     regressed == 0 ? "No regression" : counted(regressed, "regression"),
                     counted(found.tests.size() + found.only_older.size(), "test"),
                     found.newer->finished ? "" : ", but NEW is unfinished",
                     rows_where(found, judged_as(movement::worse)),
                     rows_where(found, judged_as(movement::better)),
                     rows_where(found, judged_as(movement::unclear)),
                     rows_where(found, judged_as(movement::same)));
}

}  // namespace

std::string introduce(std::string_view side, const results::saved_result& result) {
  std::string about = "a benchmark";
  if (result.kind == results::origin::suite) about = "suite " + result.suite;
  if (result.kind == results::origin::perftest) about = "perftest's text";
  if (result.fabric)
    about = fmt::format("fabric, {} on {}", result.fabric->test,
                        counted(result.fabric->ranks.size(), "rank"));
  if (!result.started.empty()) about += ", started " + result.started;
  if (result.fabric ? result.fabric->has_software_device()
                    : results::value_of(result.local, "software") == "true")
    about += ", on a software device";
  if (!result.finished) about += ", UNFINISHED";
  return detail::printable(fmt::format("{}: {} ({})", side, result.source, about)) + '\n';
}

std::string account_of(const comparison& found) {
  const std::string table = table_of(found);
  std::string text = introduce("OLD", *found.older) + introduce("NEW", *found.newer);
  text += environment_section(environment_differences(found));
  text += section("The options differ", option_differences(found));
  text += section("Matched by what they run", renamings(found));
  if (!table.empty()) text += '\n' + table;
  text += section("Judged", method(found));
  text +=
      section("Only in OLD", uncompared(found.only_older, found, &compared_test::sizes_only_older));
  text +=
      section("Only in NEW", uncompared(found.only_newer, found, &compared_test::sizes_only_newer));
  text +=
      section("No figure to compare", uncompared({}, found, &compared_test::sizes_without_figure));
  text += section("Outcomes", outcomes(found));
  text += section("Regressed", regressions(found));
  return text + conclusion(found);
}

}  // namespace verbench::tools::comparing
