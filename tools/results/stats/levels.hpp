#pragma once
// Finds where one series changes by more than its noise.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "results/stats/run_noise.hpp"

namespace verbench::tools::results {

enum class shift_kind : std::uint8_t {
  step,     ///< The figure moves to a new level from one run to the next.
  drift,    ///< It moves little by little, over three runs or more.
  one_off,  ///< One run differs from the runs on both sides.
};

/// The positions index the series.
struct level_change {
  shift_kind kind = shift_kind::step;
  std::size_t at = 0;  ///< The first value at the new level.
  /// For a step, the values that `at` could be, given the noise. For a drift, those that move.
  std::size_t first = at;
  std::size_t last = at;
  double before = 0;
  double after = 0;
  /// The values from `begin` up to `end` are those that show the two levels.
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// In the order of `at`.
std::vector<level_change> level_changes_in(std::span<const double> values, const run_noise& noise);

}  // namespace verbench::tools::results
