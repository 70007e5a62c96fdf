#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/trend/sections.hpp"
#include "results/comparison/format.hpp"

namespace verbench::tools::report {
namespace {

using results::shift_kind;

constexpr std::size_t day_length = std::string_view("2026-01-31").size();

/// The more a finding matters today, the higher this is.
auto weight_of(const finding* found) {
  const bool is_clear = found->verdict != results::change_verdict::unclear;
  return std::tuple(is_clear, found->kind != shift_kind::one_off, found->rows.empty(),
                    found->rows.size(), found->run);
}

std::string outcome_text(const test_trend& test, const finding& found) {
  const test_state before = test.states[found.previous];
  const test_state now = test.states[found.run];
  std::string text = found.kind == shift_kind::one_off
                         ? badge_of(now).text + " in this run only"
                         : fmt::format("{} → {}", badge_of(before).text, badge_of(now).text);
  const results::saved_test* ran = test.by_run[found.run];
  if (ran != nullptr && ran->outcome != results::verdict::pass && !ran->reason.empty())
    text += ": " + legible(ran->reason, 160);
  return text;
}

std::string figures_text(const test_trend& test, const finding& found) {
  const trend_row& row = test.rows[found.rows.front().row];
  const results::change& moved = found.rows.front().moved.found;
  std::string text =
      fmt::format("{} {}, {} → {} {}", results::percent_text(moved.ratio), place_of(row),
                  rounded(moved.older), rounded(moved.newer), unit_of(row.history.which));
  if (found.kind == shift_kind::drift) text = "A drift of " + text;
  if (found.kind == shift_kind::one_off) text = "In this run only: " + text;
  std::set<std::uint64_t> sizes;
  for (const results::shifted_row& each : found.rows) sizes.insert(test.rows[each.row].size_bytes);
  if (!row.part.empty()) {
    if (found.rows.size() > 1)
      text += fmt::format(". {} figures of the mix moved", found.rows.size());
  } else if (sizes.size() > 1) {
    text += fmt::format(". {} sizes moved, from {} to {}", sizes.size(), size_name(*sizes.begin()),
                        size_name(*sizes.rbegin()));
  }
  if (found.verdict == results::change_verdict::unclear)
    return text + ". A busy host can explain it";
  if (found.kind == shift_kind::step && found.run == row.history.values[1].run)
    text += ". Only the first run shows the old level";
  return found.is_unconfirmed ? text + ". No later run confirms it yet" : text;
}

}  // namespace

cell badge_of(trend_status status) {
  // In the order of `trend_status`.
  static const auto badges = std::to_array<cell>({{"WORSE", cell_style::bad},
                                                  {"WORSE IN LATEST", cell_style::bad},
                                                  {"FAILING", cell_style::bad},
                                                  {"better", cell_style::good},
                                                  {"recovered", cell_style::doubtful},
                                                  {"changed", cell_style::doubtful},
                                                  {"one-off", cell_style::doubtful},
                                                  {"unclear", cell_style::doubtful},
                                                  {"known issue", cell_style::doubtful},
                                                  {"too few runs", cell_style::quiet},
                                                  {"steady", cell_style::quiet},
                                                  {"skipped", cell_style::quiet}});
  return badges.at(static_cast<std::size_t>(status));
}

cell badge_of(test_state state) {
  // In the order of `test_state`.
  static const auto badges = std::to_array<cell>({{"not run"},
                                                  {"absent"},
                                                  {"PASS", cell_style::good},
                                                  {"PASS, lacking a figure", cell_style::doubtful},
                                                  {"SKIP", cell_style::quiet},
                                                  {"FAIL, known", cell_style::doubtful},
                                                  {"FAIL", cell_style::bad}});
  return badges.at(static_cast<std::size_t>(state));
}

std::string date_of(const trend& series, std::size_t run) {
  const results::saved_result& result = *series.runs[run];
  if (!is_dated(result)) return std::filesystem::path(result.source).filename();
  const auto day_of = [](const results::saved_result* each) {
    return std::string_view(each->started).substr(0, day_length);
  };
  const bool needs_time = std::ranges::adjacent_find(series.runs, {}, day_of) != series.runs.end();
  if (!needs_time) return std::string(day_of(&result));
  return fmt::format("{} {}", day_of(&result), result.started.substr(day_length + 1, 5));
}

std::string run_name(const trend& series, std::size_t run) {
  return fmt::format("run {}, {}", run + 1, date_of(series, run));
}

std::string unit_of(figure which) {
  if (which == figure::gbps) return "Gb/s";
  return which == figure::median_us ? "µs" : std::string(results::info_of(which).key);
}

std::string place_of(const trend_row& row) {
  return row.part.empty() ? "at " + size_name(row.size_bytes) : "for " + row.part;
}

const trend_row* leading_row(const test_trend& test) {
  const finding* main = nullptr;
  for (const finding& each : test.findings) {
    if (!each.rows.empty() && (main == nullptr || weight_of(&each) > weight_of(main))) main = &each;
  }
  if (main != nullptr) return &test.rows[main->rows.front().row];
  // Of the longest rows: the latency at the smallest size, or the bandwidth at the largest.
  const auto best = std::ranges::max_element(test.rows, {}, [](const trend_row& row) {
    const auto size = static_cast<double>(row.size_bytes);
    return std::pair(row.history.values.size(),
                     results::info_of(row.history.which).more_is_better ? size : -size);
  });
  return best == test.rows.end() ? nullptr : &*best;
}

std::string when_text(const trend& series, const finding& found) {
  if (found.kind == shift_kind::drift)
    return fmt::format("runs {} to {}, from {}", found.first + 1, found.last + 1,
                       date_of(series, found.first));
  if (found.first == found.last) return run_name(series, found.run);
  return fmt::format("{} (or any of runs {} to {})", run_name(series, found.run), found.first + 1,
                     found.last + 1);
}

std::string change_text(const test_trend& test, const finding& found) {
  switch (found.about) {
    case finding::subject::outcome: return outcome_text(test, found);
    case finding::subject::figures: return figures_text(test, found);
    case finding::subject::settings: break;
  }
  return "Other settings. Figures are compared only among runs with the same settings";
}

std::string differences_text(const results::differences& found) {
  std::vector<std::string> parts;
  for (const results::difference& each : found) {
    const bool is_host = each.side == "local" || each.side == "peer";
    const bool at_both_ends = is_host && std::ranges::any_of(found, [&](const auto& other) {
                                return other.side != each.side && other.key == each.key &&
                                       other.older == each.older && other.newer == each.newer;
                              });
    if (at_both_ends && each.side == "peer") continue;
    const std::string side = at_both_ends || each.side.empty() ? "" : each.side + ' ';
    parts.push_back(fmt::format("{}{} {} → {}{}", side, each.key, each.older.value_or(""),
                                each.newer.value_or(""), at_both_ends ? " at both ends" : ""));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::vector<const finding*> main_findings(const test_trend& test) {
  constexpr std::size_t max_findings = 5;
  std::vector<const finding*> shown;
  shown.reserve(test.findings.size());
  for (const finding& each : test.findings) shown.push_back(&each);
  std::ranges::sort(shown, std::greater{}, weight_of);
  if (shown.size() > max_findings) shown.resize(max_findings);
  std::ranges::sort(shown);
  return shown;
}

}  // namespace verbench::tools::report
