#pragma once

#include <cstddef>

#include "results/stats/confidence.hpp"
#include "tune/measure_function.hpp"

namespace verbench::tools::tuning {

struct comparison {
  std::size_t rounds = 0;
  double defaults = 0;  ///< The geometric mean of its measurements, as is the next.
  double candidate = 0;
  confidence_interval gain;  ///< As a factor.

  [[nodiscard]] bool shows_gain() const { return gain.low > 1; }
};

/// Measures both afresh, in alternating order, for 20 rounds or the rest of the budget. When to
/// stop never depends on who is ahead, which would make the interval too narrow. Throws
/// `out_of_time` if not even 3 rounds fit.
comparison confirm(const setting& defaults, const setting& candidate, const meter& measure);

}  // namespace verbench::tools::tuning
