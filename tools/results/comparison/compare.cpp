#include "results/comparison/compare.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/comparison/comparison.hpp"
#include "results/comparison/format.hpp"
#include "results/comparison/summary.hpp"

namespace verbench::tools::results {
namespace {

/// Pass and fail alone count as a comparison only if the older result has no figures, as in a suite
/// of commands.
bool compares_anything(const comparison& found) {
  const bool has_figures = std::ranges::any_of(
      found.older->tests, [](const saved_test& test) { return !test.measurements.empty(); });
  return std::ranges::any_of(found.tests, [&](const compared_test& test) {
    if (!test.rows.empty()) return true;
    const bool is_command = test.older->program.empty() && test.newer->program.empty();
    return !has_figures && is_command && test.older->outcome == verdict::pass &&
           test.newer->outcome == verdict::pass;
  });
}

std::string why_nothing_compares(const comparison& found) {
  if (found.older->tests.empty() || found.newer->tests.empty()) return "one of them has no tests";
  if (found.tests.empty()) {
    return fmt::format("no test is in both; one begins with {}, and the other with {}",
                       found.older->tests.front().name, found.newer->tests.front().name);
  }
  const compared_test& first = found.tests.front();
  for (const saved_test* side : {first.newer, first.older}) {
    if (side->outcome != verdict::pass)
      return fmt::format("{} did not pass: {}", side->name, side->reason);
  }
  return "no test has the same figure at the same size in both";
}

bool is_judged(const comparison& found, figure which) {
  return std::ranges::any_of(found.tests, [&](const compared_test& test) {
    return std::ranges::any_of(test.rows,
                               [&](const auto& row) { return row.samples.which == which; });
  });
}

bool has_stopped_working(const compared_test& test, const comparison& found) {
  return (test.newly_fails() || test.newly_skipped() || !test.sizes_lost_figure.empty()) &&
         std::ranges::count(found.regressions, test.newer->name, &regression::test) != 0;
}

void check_comparable(const comparison& found) {
  const std::string files = fmt::format("'{}' and '{}'", found.older->source, found.newer->source);
  // A test that stopped working can be why a figure is missing. Report that test instead.
  if (std::ranges::any_of(
          found.tests, [&](const compared_test& test) { return has_stopped_working(test, found); }))
    return;
  for (const figure which : found.chosen.figures) {
    if (is_judged(found, which)) continue;
    throw_usage(fmt::format("--figure {} is in no row that {} share", info_of(which).key, files),
                "name another, or leave it out");
  }
  if (!compares_anything(found))
    throw_usage(fmt::format("{} have nothing to compare: {}", files, why_nothing_compares(found)));
}

/// A pasted log often lacks its last line of dashes. So a log is incomplete only if it also lacks a
/// row or has a failure.
bool is_incomplete(const comparison& found) {
  if (found.newer->finished) return false;
  if (found.newer->kind != origin::log || !found.only_older.empty()) return true;
  return std::ranges::any_of(found.tests, [](const compared_test& test) {
    return !test.sizes_only_older.empty() || test.newer->outcome == verdict::fail;
  });
}

}  // namespace

comparison_outcome compare_results(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen) {
  if (older.fabric || newer.fabric) return compare_fabrics(older, newer, chosen);
  const comparison found = make_comparison(older, newer, chosen);
  check_comparable(found);
  comparison_outcome made{summary_text(found), {}, is_incomplete(found), unclear_rows(found)};
  for (const regression& each : found.regressions) made.regressed.push_back(each.test);
  return made;
}

void throw_if_unclear(const comparison_outcome& found, const criteria& chosen) {
  if (found.unclear == 0 || !chosen.fail_unclear) return;
  throw_usage(fmt::format("the comparison is unclear in {}", counted(found.unclear, "row")),
              "run again on a quiet host, with more rounds or longer ones");
}

}  // namespace verbench::tools::results
