// The output of a comparison of tests.

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/comparison/comparison.hpp"
#include "results/comparison/format.hpp"
#include "results/comparison/mix.hpp"

namespace verbench::tools::results {
namespace {

text_lines not_matched(const comparison& found) {
  text_lines lines;
  for (const compared_test& test : found.other_memory)
    lines.push_back(other_memory_text(test.older->name, test.older->memory, test.newer->memory));
  for (const compared_test& test : found.other_mix) lines.push_back(other_mix_text(test));
  return lines;
}

constexpr std::size_t max_name_length = 80;

bool has_changed(const change& found) {
  return found.verdict == change_verdict::better || found.verdict == change_verdict::worse;
}

using table_line = std::array<std::string, 8>;

/// A mix has its long name on a line with no other cells, and its parts below that.
void add_table_lines(std::vector<table_line>& lines, const compared_test& test, bool is_short) {
  const std::string name = to_printable(test.newer->name.substr(0, max_name_length));
  bool has_heading = false;
  for (const auto& [each, part] : rows_to_show(test)) {
    const change& row = each->found;
    if (is_short && !has_changed(row)) continue;
    if (!part.empty() && !std::exchange(has_heading, true))
      lines.push_back({to_printable(test.newer->name)});
    lines.push_back({part.empty() ? name : "  " + to_printable(part.substr(0, max_name_length)),
                     std::to_string(each->size_bytes),
                     std::string(info_of(each->samples.which).key), figure_text(row.older),
                     figure_text(row.newer), percent_text(row.ratio), interval_text(row),
                     verdict_text(test, row.verdict)});
  }
}

std::string table_of(const comparison& found) {
  std::vector<table_line> lines{
      {"Test", "Bytes", "Figure", "Old", "New", "Change", "95% interval", "Verdict"}};
  for (const compared_test& test : found.tests)
    add_table_lines(lines, test, found.chosen.short_form);
  if (lines.size() == 1) return {};
  // A column grows from these widths to fit its widest cell. The last column is not padded.
  std::array<std::size_t, 7> widths{0, 8, 0, 10, 10, 8, 18};
  for (const auto& cells : lines) {
    if (cells.back().empty()) continue;
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text = "\n";
  for (const auto& cells : lines) {
    if (cells.back().empty()) {
      text += cells.front() + '\n';
      continue;
    }
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const bool is_name = i == 0 || i == 2;
      text += fmt::format(fmt::runtime(is_name ? "{:<{}}  " : "{:>{}}  "), cells[i], widths[i]);
    }
    text += cells.back() + '\n';
  }
  return text;
}

std::string outcome_of(const saved_test& test) {
  std::string text(name_of(test.outcome));
  if (test.outcome != verdict::pass && !test.reason.empty())
    text += fmt::format(" ({})", test.reason);
  return text;
}

text_lines outcomes(const comparison& found) {
  text_lines lines;
  for (const compared_test& test : found.tests) {
    const bool unchanged = test.older->outcome == test.newer->outcome;
    if (unchanged && (found.chosen.short_form || test.newer->outcome != verdict::fail)) continue;
    lines.push_back(fmt::format("{}: {} -> {}", test.newer->name, outcome_of(*test.older),
                                outcome_of(*test.newer)));
    if (test.has_known_failure()) lines.back() += ", a known issue: " + test.newer->known_issue;
  }
  return lines;
}

/// The short form leaves these tests out of the outcomes, but must not look as if they passed.
text_lines still_not_passing(const comparison& found) {
  constexpr std::size_t max_named = 5;
  text_lines failing;
  std::size_t skipped = 0;
  for (const compared_test& test : found.tests) {
    if (test.older->outcome != test.newer->outcome) continue;
    if (test.newer->outcome == verdict::fail) failing.push_back(test.newer->name);
    if (test.newer->outcome == verdict::skip) ++skipped;
  }
  text_lines lines;
  if (!failing.empty()) {
    lines.push_back(fmt::format("{} failed in both: {}", counted(failing.size(), "test"),
                                fmt::join(truncated(failing, max_named), ", ")));
  }
  if (skipped != 0) lines.push_back(counted(skipped, "test") + " skipped in both");
  return lines;
}

text_lines renamed_tests(const comparison& found) {
  text_lines lines;
  for (const compared_test& test : found.tests) {
    if (test.older->name != test.newer->name)
      lines.push_back(fmt::format("{} -> {}", test.older->name, test.newer->name));
  }
  return lines;
}

/// Lists `tests`, and then the `sizes` of each test that both results have.
text_lines uncompared(const std::vector<const saved_test*>& tests, const comparison& found,
                      std::vector<std::uint64_t> compared_test::* sizes) {
  text_lines lines;
  for (const saved_test* test : tests)
    lines.push_back(fmt::format("{}: {}", test->name, outcome_of(*test)));
  for (const compared_test& test : found.tests) {
    if (!(test.*sizes).empty())
      lines.push_back(
          fmt::format("{} at {} bytes", test.newer->name, fmt::join(test.*sizes, ", ")));
  }
  return lines;
}

text_lines only_in_older(const comparison& found) {
  text_lines lines = uncompared(found.only_older, found, &compared_test::sizes_only_older);
  for (const compared_test& test : found.tests) {
    if (!test.parts_only_older.empty())
      lines.push_back(fmt::format("{}: {}", test.newer->name,
                                  fmt::join(truncated(test.parts_only_older, 5), ", ")));
  }
  return lines;
}

text_lines without_figure(const comparison& found) {
  text_lines lines = uncompared({}, found, &compared_test::sizes_without_figure);
  for (const compared_test& test : found.tests) {
    if (!test.overloaded_parts.empty())
      lines.push_back(fmt::format("{}: no latency at {}, where a run was overloaded",
                                  test.newer->name, fmt::join(test.overloaded_parts, ", ")));
  }
  return lines;
}

std::string method_of(const compared_row& row) {
  const double tolerance = row.found.tolerance_percent;
  if (row.found.interval) {
    return fmt::format(
        "by interval: a change must stand out from the noise, and pass {:g}%{}", tolerance,
        row.samples.one_connection ? "; widened, since the rounds share a connection" : "");
  }
  return fmt::format("by a tolerance of {:g}%: {}", tolerance,
                     row.samples.older.size() == 1 || row.samples.newer.size() == 1
                         ? "a single round does not show the noise; use verbench suite --repeat 5"
                         : "a figure of 0 gives no interval");
}

text_lines method(const comparison& found) {
  // The number of rows that each method judged.
  std::map<std::string, std::size_t> methods;
  std::size_t unrecorded = 0;
  for (const compared_row& row : found.rows()) {
    ++methods[method_of(row)];
    if (!row.samples.older_disturbance || !row.samples.newer_disturbance) ++unrecorded;
  }
  text_lines lines;
  for (const auto& [way, rows] : methods) lines.push_back(counted(rows, "row") + ' ' + way);
  if (unrecorded != 0) {
    lines.push_back(counted(unrecorded, "row") +
                    " as if the hosts were quiet: a file does not record its disturbance");
  }
  if (std::ranges::any_of(found.rows(),
                          [](const compared_row& row) { return row.mix && row.mix->share; })) {
    lines.emplace_back(
        "a sweep by its steps up to 90%; a line shows one step, and counts those with its verdict; "
        "--json has all");
  }
  return lines;
}

/// The largest disturbance among the rows that it made unclear, such as "up to 48% in NEW".
std::string disturbances(const comparison& found) {
  std::optional<double> older;
  std::optional<double> newer;
  for (const compared_row& row : found.rows()) {
    if (row.found.cause != unclear_cause::disturbance) continue;
    older = std::max(older, row.samples.older_disturbance);
    newer = std::max(newer, row.samples.newer_disturbance);
  }
  std::vector<std::string> sides;
  if (older) sides.push_back(fmt::format("{:.0f}% in OLD", *older * 100));
  if (newer) sides.push_back(fmt::format("{:.0f}% in NEW", *newer * 100));
  return fmt::format("up to {}", fmt::join(sides, " and "));
}

text_lines unclear_lines(const comparison& found) {
  text_lines lines;
  const auto mention = [&](unclear_cause cause, const std::string& why) {
    const auto rows = static_cast<std::size_t>(std::ranges::count_if(
        found.rows(), [&](const compared_row& row) { return row.found.cause == cause; }));
    if (rows != 0) lines.push_back(fmt::format("{}: {}", counted(rows, "row"), why));
  };
  mention(unclear_cause::disturbance,
          fmt::format("a busy host disturbed the run, by {}; run again on a quiet "
                      "host, or on cores that nothing else uses",
                      disturbances(found)));
  mention(unclear_cause::one_connection,
          "rounds on one connection cannot tell this from the noise between runs; use verbench "
          "suite --repeat 5, which connects anew for each round");
  mention(unclear_cause::noise,
          "the rounds differ too much to tell; use more rounds, or longer ones");
  mention(unclear_cause::one_step,
          "the other steps of the sweep do not confirm it; use more rounds, or longer ones");
  mention(unclear_cause::lone_tail,
          "only the tail moved, as it often does between single rounds; use more rounds");
  mention(unclear_cause::offered_load,
          "the highest rate changed, so the same share of it is another load; use --load RATE to "
          "compare at one load");
  return lines;
}

text_lines regressions(const comparison& found) {
  text_lines lines;
  for (const regression& each : found.regressions)
    lines.push_back(fmt::format("{}: {}", each.test->name, each.what));
  if (std::ranges::any_of(found.regressions, &regression::is_absence))
    lines.emplace_back("(give --allow-missing if tests or sizes were dropped on purpose)");
  return lines;
}

}  // namespace

std::string other_mix_text(const compared_test& test) {
  return fmt::format("{} runs other requests now ({} -> {})", test.newer->name, test.older->variant,
                     test.newer->variant);
}

std::string interval_text(const change& found) {
  if (!found.interval) return "-";
  return percent_text(found.interval->low) + " to " + percent_text(found.interval->high);
}

std::string verdict_text(const compared_test& test, change_verdict verdict) {
  switch (verdict) {
    case change_verdict::same: break;
    case change_verdict::unclear: return "unclear";
    case change_verdict::better: return "improved";
    case change_verdict::worse: return test.has_known_failure() ? "known issue" : "REGRESSED";
  }
  return "same";
}

std::string conclusion_of(const comparison& found) {
  const std::size_t unclear = found.count(change_verdict::unclear);
  std::string answer = counted(found.regressions.size(), "regression");
  if (found.regressions.empty())
    answer = unclear == 0 ? "No regression" : "Unclear: no regression is shown";
  return fmt::format("{} in {}{}. Rows: {} worse, {} improved, {} unclear, {} the same.", answer,
                     counted(found.tests.size() + found.only_older.size(), "test"),
                     found.newer->finished ? "" : ", but NEW is unfinished",
                     found.count(change_verdict::worse), found.count(change_verdict::better),
                     unclear, found.count(change_verdict::same));
}

std::vector<titled_lines> lists_before_rows(const comparison& found) {
  return {{"The options differ", lines_about(option_differences(found))},
          {"Matched by what they run", renamed_tests(found)}};
}

std::vector<titled_lines> lists_after_rows(const comparison& found) {
  const bool is_short = found.chosen.short_form;
  return {{"Judged", is_short ? text_lines{} : method(found)},
          {"Only in OLD", only_in_older(found)},
          {"Only in NEW", uncompared(found.only_newer, found, &compared_test::sizes_only_newer)},
          {"Not matched", not_matched(found)},
          {"No figure to compare", without_figure(found)},
          {"Outcomes", outcomes(found)},
          {"As before", is_short ? still_not_passing(found) : text_lines{}},
          {"Unclear", unclear_lines(found)},
          {"Regressed", regressions(found)}};
}

std::string summary_text(const comparison& found) {
  std::string text = file_heading("OLD", *found.older) + file_heading("NEW", *found.newer);
  text += environment_section(lines_about(environment_differences(found)));
  for (const auto& [title, lines] : lists_before_rows(found)) text += section(title, lines);
  text += table_of(found);
  for (const auto& [title, lines] : lists_after_rows(found)) text += section(title, lines);
  return fmt::format("{}\n{}\n", text, conclusion_of(found));
}

}  // namespace verbench::tools::results
