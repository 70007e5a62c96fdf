#pragma once

#include <cstddef>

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

/// Measures both settings again, in alternating order, for 20 rounds or until the budget is spent.
/// It never stops early because one is ahead, which would make the confidence interval too narrow.
/// Throws `out_of_time` if fewer than 3 rounds fit.
comparison ab_test(const setting& defaults, const setting& candidate,
                   const measure_function& measure);

}  // namespace verbench::tools::tune
