#include "results/stats/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <utility>

namespace verbench::tools::results {
namespace {

/// The candidate standard deviations ("levels"): 0.1% to 1,000%, evenly spaced in log space.
constexpr double min_deviation = 0.001;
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

}  // namespace verbench::tools::results
