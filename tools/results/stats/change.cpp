#include "results/stats/change.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <numbers>
#include <utility>

#include "results/stats/median.hpp"

namespace verbench::tools::results {
namespace {

// A few rounds say little about one row's noise, but a suite has many rows. So the distribution of
// noise over all rows is fitted, and serves as the prior for each (empirical Bayes). The
// distribution can have any shape, so a noisy row among quiet ones is still seen as noisy.

/// The candidate standard deviations ("levels"): 0.1% to 1,000%, evenly spaced in log space.
constexpr double level_step = 0.125;
constexpr std::size_t level_count = 75;
using by_level = std::array<double, level_count>;

/// Rows with deviations this close share a bin, so that the cost does not grow with the rows.
constexpr double bin_step = 0.1;
/// Enough for the fit to converge. More passes overfit.
constexpr int fitting_passes = 12;

struct noise_bin {
  by_level likelihood{};
  double rows = 0;
  double half_width = 0;
};

/// The key is the degrees of freedom, and the log of the deviation divided by `bin_step`.
using noise_bins = std::map<std::pair<std::size_t, std::int64_t>, noise_bin>;

double deviation_at(std::size_t level) {
  return min_deviation * std::exp(level_step * static_cast<double>(level));
}

/// A pseudo-count for every level, since a row may be unlike all others. A few rows can agree by
/// chance, so they get a larger one. The constants come from simulation.
double prior_weight_for(std::size_t rows) {
  return (0.5 + (8 / static_cast<double>(rows))) / level_count;
}

by_level scaled_to(double total, by_level weights) {
  double sum = 0;
  for (const double weight : weights) sum += weight;
  for (double& weight : weights) weight *= total / sum;
  return weights;
}

/// Keeps every probability above 0, so that its logarithm exists.
by_level probabilities_from(by_level logarithms) {
  const double greatest = std::ranges::max(logarithms);
  for (double& each : logarithms) each = std::exp(std::max(each - greatest, -100.0));
  return scaled_to(1, logarithms);
}

/// A sample's variance follows chi-squared.
by_level likelihood_of(const pooled_stddev& row) {
  by_level logarithms{};
  for (std::size_t i = 0; i < level_count; ++i) {
    const double ratio = row.deviation / deviation_at(i);
    logarithms[i] =
        static_cast<double>(row.degrees_of_freedom) * (std::log(ratio) - (ratio * ratio / 2));
  }
  return probabilities_from(logarithms);
}

by_level posterior_of(const noise_bin& bin, by_level prior) {
  for (std::size_t i = 0; i < level_count; ++i) prior[i] *= bin.likelihood[i];
  return scaled_to(1, prior);
}

/// The starting point of the fit: the rows at each level, if all rows had the same noise.
by_level initial_population(const noise_bins& all, double prior_weight) {
  by_level logarithms{};
  double rows = 0;
  for (const auto& [key, bin] : all) {
    rows += bin.rows;
    for (std::size_t i = 0; i < level_count; ++i)
      logarithms[i] += bin.rows * std::log(bin.likelihood[i]);
  }
  by_level population = scaled_to(rows, probabilities_from(logarithms));
  for (double& count : population) count += prior_weight;
  return population;
}

/// Fits the number of rows at each level by expectation-maximization.
by_level fitted_population(const noise_bins& all, double prior_weight) {
  by_level population = initial_population(all, prior_weight);
  for (int pass = 0; pass < fitting_passes; ++pass) {
    by_level next{};
    next.fill(prior_weight);
    for (const auto& [key, bin] : all) {
      const by_level probabilities = posterior_of(bin, population);
      for (std::size_t i = 0; i < level_count; ++i) next[i] += bin.rows * probabilities[i];
    }
    population = next;
  }
  return population;
}

/// Removes one row, which must not count towards its own prior.
by_level leave_one_out(const noise_bin& bin, by_level population, double prior_weight) {
  const by_level own = posterior_of(bin, population);
  for (std::size_t i = 0; i < level_count; ++i)
    population[i] = std::max(population[i] - own[i], prior_weight);
  return population;
}

/// A quantile of a mixture of normal distributions, by bisection.
double half_width_at(const by_level& probabilities, double risk) {
  double low = min_deviation;
  double high = 10 * deviation_at(level_count);
  while (high > low * 1.002) {
    const double middle = std::sqrt(low * high);
    double beyond = 0;
    for (std::size_t i = 0; i < level_count; ++i) {
      if (probabilities[i] < risk * 1e-5) continue;
      beyond += probabilities[i] * std::erfc(middle / deviation_at(i) / std::numbers::sqrt2);
    }
    (beyond > risk ? low : high) = middle;
  }
  return high;
}

}  // namespace

std::vector<double> half_widths_of(std::span<const pooled_stddev> rows, double risk) {
  noise_bins all;
  std::vector<const noise_bin*> bin_of_row;
  for (const pooled_stddev& row : rows) {
    const double steps = std::round(std::log(std::max(row.deviation, min_deviation)) / bin_step);
    noise_bin& bin = all[{row.degrees_of_freedom, static_cast<std::int64_t>(steps)}];
    if (bin.rows == 0)
      bin.likelihood = likelihood_of({std::exp(steps * bin_step), row.degrees_of_freedom});
    ++bin.rows;
    bin_of_row.push_back(&bin);
  }

  const double prior_weight = prior_weight_for(rows.size());
  const by_level population = fitted_population(all, prior_weight);
  for (auto& [key, bin] : all)
    bin.half_width =
        half_width_at(posterior_of(bin, leave_one_out(bin, population, prior_weight)), risk);

  std::vector<double> half_widths;
  half_widths.reserve(rows.size());
  for (const noise_bin* bin : bin_of_row) half_widths.push_back(bin->half_width);
  return half_widths;
}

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
  if (row.lone_round_tolerance_percent) return *row.lone_round_tolerance_percent;
  return row.older_disturbance && row.newer_disturbance ? connection_noise_percent
                                                        : default_tolerance_percent;
}

}  // namespace

// The lost time alone gives 1 / (1 - share). Cold caches and a shared core cost more: the cube
// covers what was measured next to a busy loop.
double slowdown_from(std::optional<double> disturbance) {
  const double kept = std::pow(1 - disturbance.value_or(0), 3);
  return 1 / std::max(kept, 1 / max_host_slowdown);
}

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
      const double factor =
          std::exp(std::hypot(ratio_half_width(row, half_widths[i]), hidden_noise));
      found.interval = ratio_bounds{found.ratio / factor, found.ratio * factor};
      found.tolerance_percent = floor_percent;
      decide(found, row, drift);
    }
  }
  return changes;
}

}  // namespace verbench::tools::results
