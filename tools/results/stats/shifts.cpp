#include "results/stats/shifts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "results/stats/median.hpp"

namespace verbench::tools::results {
namespace {

/// The chance of a false alarm is spread over every row and run, twice: for a step, and a one-off.
constexpr double risk_of_series = 0.05;

/// What to add to a row's figures so that they have logarithms. A count such as `lost` can be 0.
double offset_for(const row_history& row) {
  const auto has_zero = [](const run_value& each) { return std::ranges::min(each.rounds) <= 0; };
  return std::ranges::any_of(row.values, has_zero) ? 1 : 0;
}

bool has_independent_rounds(const run_value& each) {
  return each.rounds.size() > 1 && !each.one_connection;
}

log_series logarithms_of(const row_history& row) {
  const double offset = offset_for(row);
  log_series made;
  std::vector<double> variances;
  for (const run_value& each : row.values) {
    made.runs.push_back(each.run);
    made.values.push_back(std::log(each.value + offset));
    if (!has_independent_rounds(each)) continue;
    const auto count = static_cast<double>(each.rounds.size());
    double squares = 0;
    for (const double round : each.rounds)
      squares += std::pow(std::log(round + offset) - made.values.back(), 2);
    variances.push_back(squares / (count - 1) / count);
  }
  made.round_error = std::sqrt(median_of(std::move(variances)).value_or(0));
  return made;
}

/// As in a comparison, a row gets the lower tolerance only if its rounds or runs show its noise.
double default_trend_tolerance(const row_history& row) {
  constexpr std::size_t runs_that_show_noise = 6;
  const bool shows_noise = row.values.size() >= runs_that_show_noise ||
                           std::ranges::all_of(row.values, has_independent_rounds);
  return shows_noise ? default_floor_percent : connection_noise_percent;
}

std::optional<double> disturbance_over(const row_history& row, std::size_t begin, std::size_t end) {
  std::vector<double> shares;
  for (std::size_t i = begin; i < end; ++i) {
    if (row.values[i].disturbance) shares.push_back(*row.values[i].disturbance);
  }
  return median_of(std::move(shares));
}

/// Judges the two levels as a comparison would. Empty if they are within the tolerance.
std::optional<shift> as_shift(const level_change& moved, const row_history& row,
                              double tolerance_percent) {
  const auto figure_at = [offset = offset_for(row)](double level) {
    // Rounding must not turn a count of 0 into a tiny one.
    const double value = std::exp(level) - offset;
    return value > 1e-9 * offset ? value : 0;
  };
  std::array levels{row_samples{row.which, {figure_at(moved.before)}, {figure_at(moved.after)}}};
  if (judge(levels, tolerance_percent).front().verdict == change_verdict::same) return std::nullopt;
  const bool drifts = moved.kind == shift_kind::drift;
  levels.front().older_disturbance =
      disturbance_over(row, moved.begin, drifts ? moved.first : moved.at);
  levels.front().newer_disturbance = disturbance_over(row, moved.at, moved.end);
  return shift{moved.kind, row.values[moved.at].run, row.values[moved.first].run,
               row.values[moved.last].run, judge(levels, tolerance_percent).front()};
}

row_shifts shifts_in(const row_history& row, const log_series& series, const run_noise& noise,
                     double tolerance_percent) {
  row_shifts found;
  const std::vector<level_change> changes = level_changes_in(series.values, noise);
  for (const level_change& moved : changes) {
    if (const auto judged = as_shift(moved, row, tolerance_percent))
      found.shifts.push_back(*judged);
  }
  // Each half of the series averages its noise.
  const auto count = static_cast<double>(row.values.size());
  const double hidden = noise.without_jump[row.values.size() / 2] * std::sqrt(4 / count);
  const double large = std::max(tolerance_percent, default_tolerance_percent) / 100;
  found.is_noisy = changes.empty() && hidden > std::log1p(large);
  return found;
}

}  // namespace

std::vector<row_shifts> find_shifts(std::span<const row_history> rows,
                                    std::optional<double> tolerance_percent) {
  std::map<figure, std::vector<std::size_t>> rows_by_figure;
  double places = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].values.size() < min_runs_for_trend) continue;
    rows_by_figure[rows[i].which].push_back(i);
    places += 2 * static_cast<double>(rows[i].values.size());
  }

  std::vector<row_shifts> found(rows.size());
  for (const auto& [which, indexes] : rows_by_figure) {
    std::vector<log_series> series;
    for (const std::size_t index : indexes) series.push_back(logarithms_of(rows[index]));
    const std::vector<run_noise> noise = noise_between_runs(series, risk_of_series / places);
    for (std::size_t i = 0; i < indexes.size(); ++i) {
      const row_history& row = rows[indexes[i]];
      found[indexes[i]] = shifts_in(row, series[i], noise[i],
                                    tolerance_percent.value_or(default_trend_tolerance(row)));
    }
  }
  return found;
}

}  // namespace verbench::tools::results
