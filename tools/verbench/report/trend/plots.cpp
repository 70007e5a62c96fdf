#include <algorithm>
#include <cstddef>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/trend/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr double drawing_width = 180;

/// The values of a row, in a range of at least 10% on either side, so that noise looks small.
value_range range_to_draw(const trend_row& row) {
  const auto [low, high] =
      std::ranges::minmax_element(row.history.values, {}, &results::run_value::value);
  const double middle = (low->value + high->value) / 2;
  if (middle <= 0) return {0, 0, 1};
  return {middle, std::min(low->value, middle * 0.9), std::max(high->value, middle * 1.1)};
}

/// A block for each stretch of runs with one outcome.
std::string outcome_blocks(const trend& series, const test_trend& test, double top, double height) {
  const double pitch = drawing_width / static_cast<double>(series.runs.size());
  std::string svg;
  for (std::size_t begin = 0, end = 0; begin < test.states.size(); begin = end) {
    const test_state state = test.states[begin];
    while (end < test.states.size() && test.states[end] == state) ++end;
    if (state == test_state::not_run) continue;
    const cell badge = badge_of(state);
    std::string tip = fmt::format("{} in {}", badge.text, run_name(series, begin));
    if (end - begin > 1) tip += " to " + run_name(series, end - 1);
    svg += fmt::format(
        R"(<rect class="{}" x="{:.1f}" y="{:g}" width="{:.1f}" height="{:g}"><title>{}</title></rect>)",
        class_of(badge.style), pitch * static_cast<double>(begin), top,
        pitch * static_cast<double>(end - begin), height, html_text(tip));
  }
  return svg;
}

/// Runs are evenly spaced, however much time lies between them.
axis date_axis(const trend& series) {
  constexpr std::size_t max_labels = 4;
  const std::size_t last = series.runs.size() - 1;
  const std::size_t labels = std::min(max_labels, series.runs.size());
  std::vector<tick> ticks;
  for (std::size_t label = 0; label < labels; ++label) {
    const std::size_t run = label * last / (labels - 1);
    ticks.push_back({static_cast<double>(run), legible(date_of(series, run), 17)});
  }
  // The margins keep the first and the last label inside the chart.
  const double margin = 0.06 * static_cast<double>(last);
  return {count_of(series.runs.size(), "run"),
          {scale::spacing::even, -margin, static_cast<double>(last) + margin, std::move(ticks)}};
}

/// The levels between which the row moved. A one-off leaves the level as it was.
std::vector<point> fitted_levels(const trend_row& row) {
  const std::vector<results::run_value>& values = row.history.values;
  std::vector<point> points;
  for (const results::shift& each : row.found.shifts) {
    if (each.kind == results::shift_kind::one_off) continue;
    const bool drifts = each.kind == results::shift_kind::drift;
    const auto end = static_cast<double>(each.run) - (drifts ? 0 : 0.5);
    const double start = drifts ? static_cast<double>(each.first) - 1 : end;
    if (points.empty())
      points.push_back({static_cast<double>(values.front().run), {each.found.older}});
    points.push_back({std::max(start, points.back().x), {each.found.older}});
    points.push_back({end, {each.found.newer}});
  }
  if (!points.empty()) points.push_back({static_cast<double>(values.back().run), points.back().y});
  return points;
}

/// A mark at each run in which the test changed, named for what changed on the hosts.
std::vector<reference> change_marks(const test_trend& test) {
  std::vector<reference> marks;
  for (const finding* each : main_findings(test)) {
    const auto place = static_cast<double>(each->run);
    if (each->kind == results::shift_kind::drift || (!marks.empty() && marks.back().value == place))
      continue;
    std::string name = fmt::format("run {}", each->run + 1);
    if (each->about == finding::subject::outcome)
      name += ' ' + badge_of(test.states[each->run]).text;
    std::set<std::string_view> keys;
    for (const results::difference& changed : each->hosts) keys.insert(changed.key);
    if (!keys.empty()) name += fmt::format(": {}", fmt::join(keys, ", "));
    marks.push_back({place, legible(name, 32)});
  }
  return marks;
}

}  // namespace

std::string history_drawing(const trend& series, const test_trend& test) {
  constexpr double line_height = 18;
  const trend_row* row = leading_row(test);
  std::string svg = row == nullptr ? outcome_blocks(series, test, 8, 11)
                                   : outcome_blocks(series, test, line_height + 4, 4);
  if (row != nullptr) {
    const value_range range = range_to_draw(*row);
    const double pitch = drawing_width / static_cast<double>(series.runs.size());
    std::string corners;
    for (const results::run_value& each : row->history.values) {
      corners +=
          fmt::format("{:.1f},{:.1f} ", pitch * (static_cast<double>(each.run) + 0.5),
                      1 + (line_height * (range.high - each.value) / (range.high - range.low)));
    }
    svg += fmt::format(R"(<polyline points="{}"/>)", corners);
  }
  return fmt::format(R"(<svg class="history" viewBox="0 0 {:g} 26">{}</svg>)", drawing_width, svg);
}

std::string trend_chart(const trend& runs, const test_trend& test) {
  const trend_row* row = leading_row(test);
  if (row == nullptr) return {};
  const std::string unit = unit_of(row->history.which);
  std::vector<series> lines{
      {fmt::format("{} {}", results::info_of(row->history.which).key, place_of(*row)), 0, {}}};
  for (const results::run_value& each : row->history.values) {
    lines.front().points.push_back(
        {static_cast<double>(each.run),
         {each.value},
         fmt::format("{}: {} {}", run_name(runs, each.run), rounded(each.value), unit)});
  }
  if (std::vector<point> levels = fitted_levels(*row); !levels.empty())
    lines.push_back({"fitted level", 1, std::move(levels)});
  caption heading{test.name, {badge_of(test.status).text}};
  if (std::ranges::any_of(runs.runs, [](const auto* run) { return uses_software(*run); }))
    heading.remarks.emplace_back("software device");
  const value_range range = range_to_draw(*row);
  const bool is_long = unit.size() > std::string_view("Gb/s").size();
  return line_chart(heading, date_axis(runs),
                    {is_long ? "" : unit, scale::between(range.low, range.high)}, lines, {},
                    change_marks(test));
}

}  // namespace verbench::tools::report
