#include "results/stats/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <utility>

namespace verbench::tools::comparing {
namespace {

/// The true deviations that are considered, evenly spaced in the logarithm: 0.1% to 1,000%.
constexpr double least_deviation = 0.001;
constexpr double level_step = 0.125;
constexpr std::size_t level_count = 75;
using by_level = std::array<double, level_count>;

/// Rows whose deviations are this close form a cohort, so the fit does not grow with the rows.
constexpr double cohort_step = 0.1;
/// Enough to find the levels that the rows call for. Further passes fit chance.
constexpr int fitting_passes = 12;

struct cohort {
  by_level likelihood{};
  double rows = 0;
  double reach = 0;
};

/// By degrees of freedom, and by the logarithm of the deviation in steps.
using cohorts = std::map<std::pair<std::size_t, std::int64_t>, cohort>;

double deviation_at(std::size_t level) {
  return least_deviation * std::exp(level_step * static_cast<double>(level));
}

/// Made-up rows at every level, since a row may be like no other. A few rows can agree by chance,
/// so they get more. The numbers come from simulation.
double doubt_among(std::size_t rows) {
  return (0.5 + (8 / static_cast<double>(rows))) / level_count;
}

by_level scaled_to(double total, by_level weights) {
  double sum = 0;
  for (const double weight : weights) sum += weight;
  for (double& weight : weights) weight *= total / sum;
  return weights;
}

/// Keeps the smallest chances above 0, so that they still have logarithms.
by_level chances_from(by_level logarithms) {
  const double greatest = std::ranges::max(logarithms);
  for (double& each : logarithms) each = std::exp(std::max(each - greatest, -100.0));
  return scaled_to(1, logarithms);
}

/// A sample's variance follows chi-squared.
by_level likelihood_of(const scatter& row) {
  by_level logarithms{};
  for (std::size_t i = 0; i < level_count; ++i) {
    const double ratio = row.deviation / deviation_at(i);
    logarithms[i] = static_cast<double>(row.freedom) * (std::log(ratio) - (ratio * ratio / 2));
  }
  return chances_from(logarithms);
}

by_level posterior_of(const cohort& alike, by_level prior) {
  for (std::size_t i = 0; i < level_count; ++i) prior[i] *= alike.likelihood[i];
  return scaled_to(1, prior);
}

/// How many rows are at each level if they all have the same noise.
by_level even_population(const cohorts& all, double doubt) {
  by_level logarithms{};
  double rows = 0;
  for (const auto& [key, alike] : all) {
    rows += alike.rows;
    for (std::size_t i = 0; i < level_count; ++i)
      logarithms[i] += alike.rows * std::log(alike.likelihood[i]);
  }
  by_level population = scaled_to(rows, chances_from(logarithms));
  for (double& count : population) count += doubt;
  return population;
}

/// Moves rows to the levels that explain them, by expectation and maximisation.
by_level fitted_population(const cohorts& all, double doubt) {
  by_level population = even_population(all, doubt);
  for (int pass = 0; pass < fitting_passes; ++pass) {
    by_level next{};
    next.fill(doubt);
    for (const auto& [key, alike] : all) {
      const by_level chances = posterior_of(alike, population);
      for (std::size_t i = 0; i < level_count; ++i) next[i] += alike.rows * chances[i];
    }
    population = next;
  }
  return population;
}

/// A row is no evidence for its own prior.
by_level without_one_of(const cohort& alike, by_level population, double doubt) {
  const by_level own = posterior_of(alike, population);
  for (std::size_t i = 0; i < level_count; ++i)
    population[i] = std::max(population[i] - own[i], doubt);
  return population;
}

/// A quantile of a mixture of normal distributions, by bisection.
double reach_at(const by_level& chances, double risk) {
  double low = least_deviation;
  double high = 10 * deviation_at(level_count);
  while (high > low * 1.002) {
    const double middle = std::sqrt(low * high);
    double beyond = 0;
    for (std::size_t i = 0; i < level_count; ++i) {
      if (chances[i] < risk * 1e-5) continue;
      beyond += chances[i] * std::erfc(middle / deviation_at(i) / std::numbers::sqrt2);
    }
    (beyond > risk ? low : high) = middle;
  }
  return high;
}

}  // namespace

std::vector<double> reaches_of(std::span<const scatter> rows, double risk) {
  cohorts all;
  std::vector<const cohort*> cohort_of_row;
  for (const scatter& row : rows) {
    const double steps =
        std::round(std::log(std::max(row.deviation, least_deviation)) / cohort_step);
    cohort& alike = all[{row.freedom, static_cast<std::int64_t>(steps)}];
    if (alike.rows == 0)
      alike.likelihood = likelihood_of({std::exp(steps * cohort_step), row.freedom});
    ++alike.rows;
    cohort_of_row.push_back(&alike);
  }

  const double doubt = doubt_among(rows.size());
  const by_level population = fitted_population(all, doubt);
  for (auto& [key, alike] : all)
    alike.reach = reach_at(posterior_of(alike, without_one_of(alike, population, doubt)), risk);

  std::vector<double> reaches;
  reaches.reserve(rows.size());
  for (const cohort* alike : cohort_of_row) reaches.push_back(alike->reach);
  return reaches;
}

}  // namespace verbench::tools::comparing
