#pragma once
// All that the search and the confirmation know of a device.

#include <functional>
#include <stdexcept>

#include <verbench/error.hpp>

#include "tune/space.hpp"

namespace verbench::tools::tuning {

/// This setting did not run, but another may.
struct unusable : error {
  explicit unusable(const error& why) : error(why) {}
};

struct out_of_time : std::runtime_error {
  out_of_time() : std::runtime_error("the time is up") {}
};

/// Takes a fresh measurement, which is positive and better when higher. Throws `out_of_time` once
/// the share `until` of the budget is spent, or `unusable`.
using meter = std::function<double(const setting&, double until)>;

}  // namespace verbench::tools::tuning
