#pragma once
// How the search and the A/B test measure a setting. Their tests supply a model in place of a NIC.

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
/// `out_of_time` once the fraction `until` of the budget is spent.
using measure_function = std::function<double(const setting&, double until)>;

}  // namespace verbench::tools::tune
