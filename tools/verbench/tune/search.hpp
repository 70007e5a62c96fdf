#pragma once

#include "tune/measure_function.hpp"
#include "tune/space.hpp"

namespace verbench::tools::tuning {

struct search_result {
  setting winner;
  bool turned_every_knob = false;  ///< If not, the time ran out first.
};

/// Turns one knob at a time, and returns the simplest setting that noise cannot tell from the best
/// one. It leaves at least 30% of the budget. Its own figures flatter its choice, so it gives none.
search_result search(const space& within, const meter& measure);

}  // namespace verbench::tools::tuning
