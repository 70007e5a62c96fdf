#pragma once
// The search for the best setting.

#include <functional>
#include <stdexcept>

#include <verbench/error.hpp>

#include "tune/space.hpp"

namespace verbench::tools::tune {

/// This setting could not run. The search goes on with others.
struct unusable : error {
  explicit unusable(const error& why) : error(why) {}
};

struct out_of_time : std::runtime_error {
  out_of_time() : std::runtime_error("the time is up") {}
};

/// Measures a setting, and returns a positive score. Higher is better. Throws `unusable`, or
/// `out_of_time` once the fraction `until` of the budget is spent. Tests supply a model.
using measure_function = std::function<double(const setting&, double until)>;

struct search_result {
  setting winner;
  bool tried_every_knob = false;  ///< False if the time ran out first.
};

/// Varies one knob at a time, and returns the simplest setting that is within the noise of the
/// best. It leaves at least 30% of the budget. It returns no score, because picking the best of
/// many noisy scores biases that score upward.
search_result search(const space& within, const measure_function& measure);

}  // namespace verbench::tools::tune
