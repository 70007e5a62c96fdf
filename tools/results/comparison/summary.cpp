// The output of a comparison of tests.

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/comparison/comparison.hpp"
#include "results/comparison/format.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_tests_named = 3;

text_lines differences_between(const facts& older, const facts& newer, const comparison& found) {
  // A saved log has far fewer keys than JSON, so a key that only one of them has is not reported.
  const bool same_format = (found.older->kind == origin::log) == (found.newer->kind == origin::log);
  return fact_differences(older, newer, same_format);
}

/// Calls `differences_in` for each test. A difference that several tests share is listed once.
text_lines for_each_test(const comparison& found, const auto& differences_in) {
  std::map<std::string, std::vector<std::string_view>> tests_by_difference;
  for (const compared_test& test : found.tests) {
    for (const std::string& line : differences_in(*test.older, *test.newer))
      tests_by_difference[line].push_back(test.newer->name);
  }

  text_lines lines;
  lines.reserve(tests_by_difference.size());
  for (const auto& [difference, names] : tests_by_difference) {
    lines.push_back(names.size() > max_tests_named
                        ? fmt::format("{}  [ {} tests ]", difference, names.size())
                        : fmt::format("{}  [ {} ]", difference, fmt::join(names, ", ")));
  }
  return lines;
}

text_lines memory_differences(const saved_test& older, const saved_test& newer) {
  if (older.measurements.empty() || newer.measurements.empty()) return {};
  if (!older.memory.agrees_with(newer.memory))
    return {"memory: " + memory_change(older.memory, newer.memory)};
  if (!newer.memory.on_gpu()) return {};
  text_lines lines;
  const auto add = [&](std::string_view side, const saved_memory& before, const saved_memory& now) {
    if (before.kind != now.kind)
      lines.push_back(fmt::format("{}: {} -> {}", side, before.description(), now.description()));
    for (const std::string& line : fact_differences(before.about, now.about, false))
      lines.push_back(fmt::format("{} {}", side, line));
  };
  add("source", older.memory.source, newer.memory.source);
  add("target", older.memory.target, newer.memory.target);
  return lines;
}

text_lines environment_differences(const comparison& found) {
  text_lines lines;
  for (const std::string& line : differences_between(found.older->local, found.newer->local, found))
    lines.push_back("local " + line);
  for (const std::string& line : differences_between(found.older->peer, found.newer->peer, found))
    lines.push_back("peer " + line);
  for (const std::string& line : for_each_test(found, memory_differences)) lines.push_back(line);
  return lines;
}

text_lines option_differences(const comparison& found) {
  return for_each_test(found, [&](const saved_test& older, const saved_test& newer) {
    // A run that never connected has no options.
    if (older.options.empty() || newer.options.empty()) return text_lines{};
    text_lines lines = differences_between(older.options, newer.options, found);
    if (older.variant != newer.variant)
      lines.push_back(fmt::format("variant: {} -> {}", older.variant, newer.variant));
    return lines;
  });
}

text_lines on_other_memory(const comparison& found) {
  text_lines lines;
  for (const compared_test& test : found.other_memory)
    lines.push_back(other_memory_text(test.older->name, test.older->memory, test.newer->memory));
  return lines;
}

constexpr std::size_t max_name_length = 80;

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

std::string table_of(const comparison& found) {
  std::vector<std::array<std::string, 8>> lines{
      {"Test", "Bytes", "Figure", "Old", "New", "Change", "95% interval", "Verdict"}};
  for (const compared_test& test : found.tests) {
    const std::string name = to_printable(test.newer->name.substr(0, max_name_length));
    for (const auto& [size, samples, row] : test.rows) {
      lines.push_back({name, std::to_string(size), std::string(info_of(samples.which).key),
                       figure_text(row.older), figure_text(row.newer), percent_text(row.ratio),
                       interval_text(row), verdict_text(test, row.verdict)});
    }
  }
  if (lines.size() == 1) return {};
  // A column grows from these widths to fit its widest cell. The last column is not padded.
  std::array<std::size_t, 7> widths{0, 8, 0, 10, 10, 8, 18};
  for (const auto& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text = "\n";
  for (const auto& cells : lines) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      const bool is_name = i == 0 || i == 2;
      text += fmt::format(fmt::runtime(is_name ? "{:<{}}  " : "{:>{}}  "), cells[i], widths[i]);
    }
    text += cells.back() + '\n';
  }
  return text;
}

/// The number of rows whose change has `value` in `field`.
template <class Value>
std::size_t rows_with(const comparison& found, Value change::* field, Value value) {
  const auto has_it = [&](const compared_row& row) { return row.found.*field == value; };
  return static_cast<std::size_t>(std::ranges::count_if(found.rows(), has_it));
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
    if (unchanged && test.newer->outcome != verdict::fail) continue;
    lines.push_back(fmt::format("{}: {} -> {}", test.newer->name, outcome_of(*test.older),
                                outcome_of(*test.newer)));
    if (test.has_known_failure()) lines.back() += ", a known issue: " + test.newer->known_issue;
  }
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
    const std::size_t rows = rows_with(found, &change::cause, cause);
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
  return lines;
}

text_lines regressions(const comparison& found) {
  text_lines lines;
  for (const regression& each : found.regressions)
    lines.push_back(fmt::format("{}: {}", each.test, each.what));
  if (std::ranges::any_of(found.regressions, &regression::is_absence))
    lines.emplace_back("(give --allow-missing if tests or sizes were dropped on purpose)");
  return lines;
}

std::string conclusion(const comparison& found) {
  std::string answer = counted(found.regressions.size(), "regression");
  if (found.regressions.empty())
    answer = unclear_rows(found) == 0 ? "No regression" : "Unclear: no regression is shown";
  return fmt::format("\n{} in {}{}. Rows: {} worse, {} improved, {} unclear, {} the same.\n",
                     answer, counted(found.tests.size() + found.only_older.size(), "test"),
                     found.newer->finished ? "" : ", but NEW is unfinished",
                     rows_with(found, &change::verdict, change_verdict::worse),
                     rows_with(found, &change::verdict, change_verdict::better),
                     unclear_rows(found), rows_with(found, &change::verdict, change_verdict::same));
}

}  // namespace

std::size_t unclear_rows(const comparison& found) {
  return rows_with(found, &change::verdict, change_verdict::unclear);
}

std::string summary_text(const comparison& found) {
  std::string text = file_heading("OLD", *found.older) + file_heading("NEW", *found.newer);
  text += environment_section(environment_differences(found));
  text += section("The options differ", option_differences(found));
  text += section("Matched by what they run", renamed_tests(found));
  text += table_of(found);
  text += section("Judged", method(found));
  text +=
      section("Only in OLD", uncompared(found.only_older, found, &compared_test::sizes_only_older));
  text +=
      section("Only in NEW", uncompared(found.only_newer, found, &compared_test::sizes_only_newer));
  text += section("Not matched", on_other_memory(found));
  text +=
      section("No figure to compare", uncompared({}, found, &compared_test::sizes_without_figure));
  text += section("Outcomes", outcomes(found));
  text += section("Unclear", unclear_lines(found));
  text += section("Regressed", regressions(found));
  return text + conclusion(found);
}

}  // namespace verbench::tools::results
