#include "results/stats/change.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>

#include "results/stats/median.hpp"
#include "results/stats/noise.hpp"

namespace verbench::tools::results {
namespace {

/// The chance that any interval misses the true ratio. Half of the misses look like regressions.
constexpr double overall_risk = 0.05;
/// With fewer rows, the median change could be one row's real change.
constexpr std::size_t min_rows_for_drift = 5;
/// A busy host never explains a slowdown by more than this factor.
constexpr double max_host_slowdown = 10;

struct moments {
  double mean = 0;
  double squares = 0;  ///< The sum of the squared distances from the mean.
};

moments log_moments(std::span<const double> figures) {
  moments found;
  for (const double each : figures) found.mean += std::log(each);
  found.mean /= static_cast<double>(figures.size());
  for (const double each : figures) found.squares += std::pow(std::log(each) - found.mean, 2);
  return found;
}

bool is_positive(std::span<const double> figures) { return std::ranges::min(figures) > 0; }

change measure_change(const row_samples& row) {
  change found{.older = average_of(row.older), .newer = average_of(row.newer), .interval = {}};
  if (found.older > 0) {
    found.ratio = found.newer / found.older;
  } else if (found.newer > 0) {
    found.ratio = std::numeric_limits<double>::infinity();
  }
  return found;
}

bool has_interval(const row_samples& row) {
  return row.older.size() > 1 && row.newer.size() > 1 && is_positive(row.older) &&
         is_positive(row.newer);
}

pooled_stddev stddev_of(const row_samples& row) {
  const std::size_t degrees_of_freedom = row.older.size() + row.newer.size() - 2;
  const double squares = log_moments(row.older).squares + log_moments(row.newer).squares;
  return {std::sqrt(squares / static_cast<double>(degrees_of_freedom)), degrees_of_freedom};
}

/// The half width of the ratio's interval, in log space, from the spread of the rounds alone.
double ratio_half_width(const row_samples& row, double round_half_width) {
  return round_half_width * std::sqrt((1 / static_cast<double>(row.older.size())) +
                                      (1 / static_cast<double>(row.newer.size())));
}

ratio_bounds interval_around(double ratio, double half_width) {
  return {ratio / std::exp(half_width), ratio * std::exp(half_width)};
}

/// All rows of a run can shift together, which their rounds do not show. Returns the median ratio
/// as that shift, limited to 1 +/- `floor`.
double drift_among(std::vector<double> ratios, double floor) {
  if (ratios.size() < min_rows_for_drift) return 1;
  return std::clamp(*median_of(std::move(ratios), middle_of_two::upper), 1 - floor, 1 + floor);
}

/// A change of this size, as a fraction, must never be reported as "same".
double large_change(const change& found) {
  return std::max(found.tolerance_percent, default_tolerance_percent) / 100;
}

bool could_hide_a_change(const change& found) {
  const double large = large_change(found);
  return found.interval && (found.interval->low < 1 - large || found.interval->high > 1 + large);
}

change_verdict verdict_on(const change& found, figure which, double drift) {
  // The 1e-9 keeps a change of exactly the tolerance within it, despite rounding.
  if (std::abs(found.ratio - 1) <= (found.tolerance_percent / 100) + 1e-9)
    return could_hide_a_change(found) ? change_verdict::unclear : change_verdict::same;
  const bool rose = found.ratio > 1;
  if (found.interval && (rose ? found.interval->low <= std::max(1.0, drift)
                              : found.interval->high >= std::min(1.0, drift)))
    return change_verdict::unclear;
  return rose == info_of(which).more_is_better ? change_verdict::better : change_verdict::worse;
}

/// The most that a host can worsen a figure by taking the share `disturbance` of the run's time.
/// The lost time alone gives 1 / (1 - share). Cold caches and a shared core cost more: the cube
/// covers what was measured next to a busy loop.
double slowdown_from(std::optional<double> disturbance) {
  const double kept = std::pow(1 - disturbance.value_or(0), 3);
  return 1 / std::max(kept, 1 / max_host_slowdown);
}

/// Disturbance only makes a run worse. In the newer run it can look like a regression. In the older
/// run it can look like an improvement, or hide a regression.
bool disturbance_explains(const change& found, const row_samples& row) {
  const double factor = std::max(found.ratio, 1 / found.ratio);
  const double older_slowdown = slowdown_from(row.older_disturbance);
  const double newer_slowdown = slowdown_from(row.newer_disturbance);
  // The part of the change that disturbance does not explain must still exceed the tolerance.
  const double slack = 1 + (std::min(found.tolerance_percent, default_floor_percent) / 100);
  switch (found.verdict) {
    case change_verdict::worse: return newer_slowdown > 1 && factor <= newer_slowdown * slack;
    case change_verdict::better: return older_slowdown > 1 && factor <= older_slowdown * slack;
    case change_verdict::same: return older_slowdown > 1 + large_change(found);
    case change_verdict::unclear: break;
  }
  return std::max(older_slowdown, newer_slowdown) > 1 + large_change(found);
}

void decide(change& found, const row_samples& row, double drift) {
  found.verdict = verdict_on(found, row.which, drift);
  if (disturbance_explains(found, row)) {
    found.verdict = change_verdict::unclear;
    found.cause = unclear_cause::disturbance;
  } else if (found.verdict == change_verdict::unclear) {
    found.cause = row.one_connection ? unclear_cause::one_connection : unclear_cause::noise;
  }
}

/// The tolerance for a row with no interval. It is lower if both files record their disturbance,
/// because that is then checked separately.
double default_tolerance_for(const row_samples& row) {
  return row.older_disturbance && row.newer_disturbance ? connection_noise_percent
                                                        : default_tolerance_percent;
}

}  // namespace

double average_of(std::span<const double> figures) {
  if (is_positive(figures)) return std::exp(log_moments(figures).mean);
  double mean = 0;
  for (const double each : figures) mean += each / static_cast<double>(figures.size());
  return mean;
}

std::vector<change> judge(std::span<const row_samples> rows,
                          std::optional<double> tolerance_percent) {
  const double floor_percent = tolerance_percent.value_or(default_floor_percent);
  const double between_connections = std::log1p(
      std::min(tolerance_percent.value_or(connection_noise_percent), connection_noise_percent) /
      100);

  std::vector<change> changes;
  std::map<figure, std::vector<std::size_t>> rows_by_figure;
  double interval_count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    change& found = changes.emplace_back(measure_change(rows[i]));
    if (has_interval(rows[i])) {
      rows_by_figure[rows[i].which].push_back(i);
      ++interval_count;
    } else {
      found.tolerance_percent = tolerance_percent.value_or(default_tolerance_for(rows[i]));
      decide(found, rows[i], 1);
    }
  }

  // Noise and drift are estimated separately for each figure.
  for (const auto& [which, indexes] : rows_by_figure) {
    std::vector<pooled_stddev> stddevs;
    std::vector<double> ratios;
    for (const std::size_t place : indexes) {
      stddevs.push_back(stddev_of(rows[place]));
      ratios.push_back(changes[place].ratio);
    }
    const std::vector<double> half_widths = half_widths_of(stddevs, overall_risk / interval_count);
    const double drift = drift_among(ratios, floor_percent / 100);
    for (std::size_t i = 0; i < indexes.size(); ++i) {
      const row_samples& row = rows[indexes[i]];
      change& found = changes[indexes[i]];
      // Rounds on one connection share its buffers, its cores and the host's load at that time.
      // That noise is not in their standard deviation, and more rounds do not reduce it.
      const double hidden_noise = row.one_connection ? between_connections : 0;
      found.interval = interval_around(
          found.ratio, std::hypot(ratio_half_width(row, half_widths[i]), hidden_noise));
      found.tolerance_percent = floor_percent;
      decide(found, row, drift);
    }
  }
  return changes;
}

}  // namespace verbench::tools::results
