#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "results/stats/confidence.hpp"
#include "tune/search.hpp"

namespace verbench::tools::tune {

struct comparison {
  std::size_t rounds = 0;
  double defaults = 0;       ///< The geometric mean of the defaults' measurements.
  double candidate = 0;      ///< The geometric mean of the candidate's measurements.
  confidence_interval gain;  ///< The candidate divided by the defaults.

  [[nodiscard]] bool shows_gain() const { return gain.low > 1; }
};

inline constexpr std::size_t least_rounds = 3;
inline constexpr std::size_t most_rounds = 20;

inline double geometric_mean(const std::vector<double>& figures) {
  double logarithms = 0;
  for (const double figure : figures) logarithms += std::log(figure);
  return std::exp(logarithms / static_cast<double>(figures.size()));
}

/// Measures both settings again, in alternating order, for 20 rounds or until the budget is spent.
/// It never stops early because one is ahead, which would make the confidence interval too narrow.
/// Throws `out_of_time` if fewer than 3 rounds fit.
inline comparison ab_test(const setting& defaults, const setting& candidate,
                          const measure_function& measure) {
  std::vector<double> before;
  std::vector<double> after;
  try {
    while (before.size() < most_rounds) {
      const bool defaults_first = before.size() % 2 == 0;
      const double first = measure(defaults_first ? defaults : candidate, 1);
      const double second = measure(defaults_first ? candidate : defaults, 1);
      before.push_back(defaults_first ? first : second);
      after.push_back(defaults_first ? second : first);
    }
  } catch (const out_of_time&) {
    if (before.size() < least_rounds) throw;
  }
  return {before.size(), geometric_mean(before), geometric_mean(after),
          interval_of_ratio(before, after)};
}

}  // namespace verbench::tools::tune
