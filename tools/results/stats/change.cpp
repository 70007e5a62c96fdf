#include "results/stats/change.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>

#include "results/stats/noise.hpp"

namespace verbench::tools::comparing {
namespace {

/// That any interval misses, either way. Half of those misses look like regressions.
constexpr double overall_risk = 0.05;
/// The median change of fewer rows could be one row's own.
constexpr std::size_t least_rows_for_drift = 5;
/// No greater factor is put down to a busy host.
constexpr double most_harm_from_a_host = 10;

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

/// Half of the interval's width, as a logarithm, going by the rounds alone.
double reach_of_the_ratio(const rounds& row, double reach_of_one_round) {
  return reach_of_one_round * std::sqrt((1 / static_cast<double>(row.older.size())) +
                                        (1 / static_cast<double>(row.newer.size())));
}

bounds interval_around(double ratio, double reach) {
  return {ratio / std::exp(reach), ratio * std::exp(reach)};
}

/// Two runs differ as a whole, by more than their rounds show. Up to the floor, the ratio that
/// most rows share is put down to that.
double drift_among(std::vector<double> ratios, double floor) {
  if (ratios.size() < least_rows_for_drift) return 1;
  const auto middle = ratios.begin() + static_cast<std::ptrdiff_t>(ratios.size() / 2);
  std::ranges::nth_element(ratios, middle);
  return std::clamp(*middle, 1 - floor, 1 + floor);
}

/// A change of this share must not pass for none.
double large_change(const change& found) {
  return std::max(found.tolerance_percent, usual_tolerance_percent) / 100;
}

bool could_hide_a_change(const change& found) {
  const double large = large_change(found);
  return found.interval && (found.interval->low < 1 - large || found.interval->high > 1 + large);
}

movement verdict_on(const change& found, results::figure which, double drift) {
  // A change of just the tolerance stays within it, however it was rounded.
  if (std::abs(found.ratio - 1) <= (found.tolerance_percent / 100) + 1e-9)
    return could_hide_a_change(found) ? movement::unclear : movement::same;
  const bool rose = found.ratio > 1;
  if (found.interval && (rose ? found.interval->low <= std::max(1.0, drift)
                              : found.interval->high >= std::min(1.0, drift)))
    return movement::unclear;
  return rose == results::entry_of(which).more_is_better ? movement::better : movement::worse;
}

/// The factor by which a host that took this share of a run's time may have worsened its figures.
/// The lost time alone gives 1 / (1 - share). Cold caches, and two ends that come to share a core,
/// cost more: the cube covers what was measured beside a CPU hog.
double harm_from(std::optional<double> disturbance) {
  const double kept = std::pow(1 - disturbance.value_or(0), 3);
  return 1 / std::max(kept, 1 / most_harm_from_a_host);
}

/// Disturbance only makes a run worse. So the newer side's can feign a regression, and the older
/// side's can feign a gain or hide a regression.
bool disturbance_explains(const change& found, const rounds& row) {
  const double factor = std::max(found.ratio, 1 / found.ratio);
  const double older_harm = harm_from(row.older_disturbance);
  const double newer_harm = harm_from(row.newer_disturbance);
  // What remains of the change must still pass the tolerance.
  const double slack = 1 + (std::min(found.tolerance_percent, usual_floor_percent) / 100);
  switch (found.verdict) {
    case movement::worse: return newer_harm > 1 && factor <= newer_harm * slack;
    case movement::better: return older_harm > 1 && factor <= older_harm * slack;
    case movement::same: return older_harm > 1 + large_change(found);
    case movement::unclear: break;
  }
  return std::max(older_harm, newer_harm) > 1 + large_change(found);
}

void decide(change& found, const rounds& row, double drift) {
  found.verdict = verdict_on(found, row.which, drift);
  if (disturbance_explains(found, row)) {
    found.verdict = movement::unclear;
    found.cause = doubt::disturbance;
  } else if (found.verdict == movement::unclear) {
    found.cause = row.one_connection ? doubt::one_connection : doubt::noise;
  }
}

/// For a row with no interval. Files that record their disturbance need no room for it here.
double usual_tolerance_for(const rounds& row) {
  return row.older_disturbance && row.newer_disturbance ? connection_noise_percent
                                                        : usual_tolerance_percent;
}

}  // namespace

double average_of(std::span<const double> figures) {
  if (is_positive(figures)) return std::exp(of_logarithms(figures).mean);
  double mean = 0;
  for (const double each : figures) mean += each / static_cast<double>(figures.size());
  return mean;
}

std::vector<change> judge(std::span<const rounds> rows, std::optional<double> tolerance_percent) {
  const double floor_percent = tolerance_percent.value_or(usual_floor_percent);
  const double between_connections = std::log1p(
      std::min(tolerance_percent.value_or(connection_noise_percent), connection_noise_percent) /
      100);

  std::vector<change> changes;
  std::map<results::figure, std::vector<std::size_t>> rows_by_figure;
  double interval_count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    change& found = changes.emplace_back(measure_change(rows[i]));
    if (shows_its_noise(rows[i])) {
      rows_by_figure[rows[i].which].push_back(i);
      ++interval_count;
    } else {
      found.tolerance_percent = tolerance_percent.value_or(usual_tolerance_for(rows[i]));
      decide(found, rows[i], 1);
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
    const double drift = drift_among(ratios, floor_percent / 100);
    for (std::size_t i = 0; i < places.size(); ++i) {
      const rounds& row = rows[places[i]];
      change& found = changes[places[i]];
      // Rounds on one connection share its memory, its cores and a spell of the host. That noise
      // is not in their scatter, and more rounds do not shrink it.
      const double unseen = row.one_connection ? between_connections : 0;
      found.interval =
          interval_around(found.ratio, std::hypot(reach_of_the_ratio(row, reaches[i]), unseen));
      found.tolerance_percent = floor_percent;
      decide(found, row, drift);
    }
  }
  return changes;
}

}  // namespace verbench::tools::comparing
