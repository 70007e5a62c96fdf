#include "compare/judge.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>

#include "compare/noise.hpp"

namespace verbench::tools::comparing {
namespace {

/// That any interval misses, either way. Half of those misses look like regressions.
constexpr double overall_risk = 0.05;
/// The median change of fewer rows could be one row's own.
constexpr std::size_t least_rows_for_drift = 5;

struct summary {
  double mean = 0;
  double squares = 0;  ///< Of the distances from the mean.
};

summary of_logarithms(std::span<const double> figures) {
  summary found;
  for (const double each : figures) found.mean += std::log(each);
  found.mean /= static_cast<double>(figures.size());
  for (const double each : figures) found.squares += std::pow(std::log(each) - found.mean, 2);
  return found;
}

bool is_positive(std::span<const double> figures) { return std::ranges::min(figures) > 0; }

/// Geometric, since noise is in proportion to the figure, unless a 0 rules that out.
double average_of(std::span<const double> figures) {
  if (is_positive(figures)) return std::exp(of_logarithms(figures).mean);
  double mean = 0;
  for (const double each : figures) mean += each / static_cast<double>(figures.size());
  return mean;
}

change measure_change(const rounds& row) {
  change found{.older = average_of(row.older), .newer = average_of(row.newer), .interval = {}};
  if (found.older > 0) {
    found.ratio = found.newer / found.older;
  } else if (found.newer > 0) {
    found.ratio = std::numeric_limits<double>::infinity();
  }
  return found;
}

bool shows_its_noise(const rounds& row) {
  return row.older.size() > 1 && row.newer.size() > 1 && is_positive(row.older) &&
         is_positive(row.newer);
}

scatter pooled_scatter(const rounds& row) {
  const std::size_t freedom = row.older.size() + row.newer.size() - 2;
  const double squares = of_logarithms(row.older).squares + of_logarithms(row.newer).squares;
  return {std::sqrt(squares / static_cast<double>(freedom)), freedom};
}

bounds interval_around(double ratio, const rounds& row, double reach_of_one_round) {
  const double shrinkage = std::sqrt((1 / static_cast<double>(row.older.size())) +
                                     (1 / static_cast<double>(row.newer.size())));
  const double factor = std::exp(reach_of_one_round * shrinkage);
  return {ratio / factor, ratio * factor};
}

/// Two runs differ as a whole, by more than their rounds show. Up to the floor, the ratio that
/// most rows share is put down to that.
double drift_among(std::vector<double> ratios, double floor) {
  if (ratios.size() < least_rows_for_drift) return 1;
  const auto middle = ratios.begin() + static_cast<std::ptrdiff_t>(ratios.size() / 2);
  std::ranges::nth_element(ratios, middle);
  return std::clamp(*middle, 1 - floor, 1 + floor);
}

bool could_hide_a_change(const change& found, double least_change) {
  const double large = std::max(least_change, usual_tolerance_percent / 100);
  return found.interval && (found.interval->low < 1 - large || found.interval->high > 1 + large);
}

movement verdict_on(const change& found, results::figure which, double least_change, double drift) {
  // A change of just the tolerance stays within it, however it was rounded.
  if (std::abs(found.ratio - 1) <= least_change + 1e-9)
    return could_hide_a_change(found, least_change) ? movement::unclear : movement::same;
  const bool rose = found.ratio > 1;
  if (found.interval && (rose ? found.interval->low <= std::max(1.0, drift)
                              : found.interval->high >= std::min(1.0, drift)))
    return movement::unclear;
  return rose == results::entry_of(which).more_is_better ? movement::better : movement::worse;
}

}  // namespace

std::vector<change> judge(std::span<const rounds> rows, std::optional<double> tolerance_percent) {
  const double tolerance = tolerance_percent.value_or(usual_tolerance_percent) / 100;
  const double floor = tolerance_percent.value_or(usual_floor_percent) / 100;

  std::vector<change> changes;
  std::map<results::figure, std::vector<std::size_t>> rows_by_figure;
  double interval_count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    change& found = changes.emplace_back(measure_change(rows[i]));
    if (shows_its_noise(rows[i])) {
      rows_by_figure[rows[i].which].push_back(i);
      ++interval_count;
    } else {
      found.verdict = verdict_on(found, rows[i].which, tolerance, 1);
    }
  }

  // Latencies have their own noise and drift, and so have bandwidths.
  for (const auto& [which, places] : rows_by_figure) {
    std::vector<scatter> scatters;
    std::vector<double> ratios;
    for (const std::size_t place : places) {
      scatters.push_back(pooled_scatter(rows[place]));
      ratios.push_back(changes[place].ratio);
    }
    const std::vector<double> reaches = reaches_of(scatters, overall_risk / interval_count);
    const double drift = drift_among(ratios, floor);
    for (std::size_t i = 0; i < places.size(); ++i) {
      change& found = changes[places[i]];
      found.interval = interval_around(found.ratio, rows[places[i]], reaches[i]);
      found.verdict = verdict_on(found, which, floor, drift);
    }
  }
  return changes;
}

}  // namespace verbench::tools::comparing
