#pragma once

#include "tune/measure_function.hpp"
#include "tune/space.hpp"

namespace verbench::tools::tune {

struct search_result {
  setting winner;
  bool tried_every_knob = false;  ///< False if the time ran out first.
};

/// Varies one knob at a time, and returns the simplest setting that is within the noise of the
/// best. It leaves at least 30% of the budget. It returns no score, because picking the best of
/// many noisy scores biases that score upward.
search_result search(const space& within, const measure_function& measure);

}  // namespace verbench::tools::tune
