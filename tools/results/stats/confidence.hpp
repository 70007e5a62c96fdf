#pragma once
// How far a figure from a few noisy rounds can be trusted.

#include <span>

namespace verbench::tools {

/// An estimate, and the bounds that hold the true value 95 times in 100.
struct confidence_interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

/// Student's interval for the mean of independent samples. It needs two.
confidence_interval interval_of_mean(std::span<const double> samples);

/// The geometric mean of `after[i] / before[i]`, which are positive. Whatever both figures of a
/// pair share, such as a slow spell of the host, cancels out. It needs two pairs.
confidence_interval interval_of_ratio(std::span<const double> before,
                                      std::span<const double> after);

}  // namespace verbench::tools
