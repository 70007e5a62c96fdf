#include "results/comparison/compare.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/comparison/comparison.hpp"
#include "results/comparison/format.hpp"
#include "results/stats/change.hpp"

namespace verbench::tools::results {
namespace {

figure figure_named(const flag_value& given) {
  std::vector<std::string_view> keys;
  for (const figure_info& entry : all_figures) {
    if (entry.key == given.value) return entry.which;
    keys.push_back(entry.key);
  }
  throw_usage(fmt::format("{} '{}' is not known", given.flag, given.value),
              fmt::format("use {}", fmt::join(keys, ", ")));
}

/// Pass and fail alone count as a comparison only if the older result has no figures, as in a suite
/// of commands. A command must pass now, but may have failed or been skipped before.
bool compares_anything(const comparison& found) {
  const bool has_figures = std::ranges::any_of(
      found.older->tests, [](const saved_test& test) { return !test.measurements.empty(); });
  return std::ranges::any_of(found.tests, [&](const compared_test& test) {
    if (!test.rows.empty()) return true;
    const bool is_command = test.older->program.empty() && test.newer->program.empty();
    return !has_figures && is_command && test.newer->outcome == verdict::pass;
  });
}

std::string why_nothing_compares(const comparison& found) {
  if (found.older->tests.empty() || found.newer->tests.empty()) return "one of them has no tests";
  if (!found.other_memory.empty()) {
    const compared_test& test = found.other_memory.front();
    return other_memory_text(test.newer->variant, test.older->memory, test.newer->memory);
  }
  if (!found.other_mix.empty()) return other_mix_text(found.other_mix.front());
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

bool has_stopped_working(const compared_test& test, const comparison& found) {
  return (test.newly_fails() || test.newly_skipped() || !test.sizes_lost_figure.empty()) &&
         found.regression_of(*test.newer) != nullptr;
}

void check_comparable(const comparison& found) {
  const std::string files = fmt::format("'{}' and '{}'", found.older->source, found.newer->source);
  // A test that stopped working can be why a figure is missing. Report that test instead.
  if (std::ranges::any_of(
          found.tests, [&](const compared_test& test) { return has_stopped_working(test, found); }))
    return;
  for (const figure which : found.chosen.figures) {
    const auto shows_it = [&](const compared_row& row) { return row.samples.which == which; };
    if (std::ranges::any_of(found.rows(), shows_it)) continue;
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

error unclear_error(const comparison_outcome& found) {
  return {failure::bad_usage,
          fmt::format("the comparison is unclear in {}", counted(found.unclear, "row")),
          "run again on a quiet host, with more rounds or longer ones"};
}

}  // namespace

std::vector<flag> criteria_flags(criteria& chosen) {
  return {
      {0, "tolerance", "PERCENT",
       fmt::format("Ignore changes up to PERCENT (default {:g}; with a single round, {:g} or {:g})",
                   default_floor_percent, connection_noise_percent, default_tolerance_percent),
       [&chosen](const flag_value& given) { chosen.tolerance_percent = given.real(); }},
      {0, "figure", "NAME",
       "Compare figure NAME, such as p99_us; may be repeated (default median_us, gbps)",
       [&chosen](const flag_value& given) {
         const figure which = figure_named(given);
         if (std::ranges::count(chosen.figures, which) == 0) chosen.figures.push_back(which);
       },
       "f"},  // --f meant --figure before --fail-unclear existed.
      {0, "allow-missing", "",
       "Do not count a missing or skipped test or message size as a regression",
       [&chosen](const flag_value& /*given*/) { chosen.allow_missing = true; }},
      {0, "fail-unclear", "", "Exit with 2 instead of 0 if noise makes any compared row unclear",
       [&chosen](const flag_value& /*given*/) { chosen.fail_unclear = true; }},
      {0, "ignore-memory", "",
       "Match tests even if their memory differs, such as a run on a GPU and one on host memory",
       [&chosen](const flag_value& /*given*/) { chosen.ignore_memory = true; }},
      {0, "short", "", "Show only what changed, and a count of the unclear rows",
       [&chosen](const flag_value& /*given*/) { chosen.short_form = true; }},
  };
}

comparison_outcome compare_results(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen) {
  if (older.fabric || newer.fabric) return compare_fabrics(older, newer, chosen);
  const auto found = std::make_shared<const comparison>(make_comparison(older, newer, chosen));
  check_comparable(*found);
  comparison_outcome made{.text = summary_text(*found),
                          .regressed = {},
                          .incomplete = is_incomplete(*found),
                          .unclear = found->count(change_verdict::unclear),
                          .conclusion = conclusion_of(*found),
                          .older = &older,
                          .newer = &newer,
                          .tests = found};
  for (const regression& each : found->regressions) made.regressed.push_back(each.test->name);
  return made;
}

overall_verdict comparison_outcome::verdict() const {
  if (!regressed.empty()) return overall_verdict::regressed;
  if (incomplete) return overall_verdict::unfinished;
  return unclear != 0 ? overall_verdict::unclear : overall_verdict::no_regression;
}

std::optional<error> problem_with(const comparison_outcome& found, const criteria& chosen) {
  switch (found.verdict()) {
    case overall_verdict::regressed:
      return error(failure::missed_limit,
                   fmt::format("worse than the baseline: {}", fmt::join(found.regressed, ", ")));
    case overall_verdict::unfinished:
      return error(failure::bad_usage,
                   fmt::format("'{}' is unfinished, so it cannot pass", found.newer->source),
                   "run it again to its end");
    case overall_verdict::unclear:
      if (chosen.fail_unclear) return unclear_error(found);
      break;
    case overall_verdict::no_regression: break;
  }
  return std::nullopt;
}

void throw_if_unclear(const comparison_outcome& found, const criteria& chosen) {
  if (found.unclear != 0 && chosen.fail_unclear) throw unclear_error(found);
}

}  // namespace verbench::tools::results
