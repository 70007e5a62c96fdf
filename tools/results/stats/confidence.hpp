#pragma once
// Confidence intervals for a few noisy samples.

#include <span>

namespace verbench::tools {

/// An estimate with its 95% confidence interval.
struct confidence_interval {
  double estimate = 0;
  double low = 0;
  double high = 0;
};

/// Student's interval for the mean of at least two independent samples.
confidence_interval interval_of_mean(std::span<const double> samples);

/// The geometric mean of `after[i] / before[i]`, for at least two pairs of positive values. Noise
/// that affects both values of a pair, such as load on the host, cancels out.
confidence_interval interval_of_ratio(std::span<const double> before,
                                      std::span<const double> after);

}  // namespace verbench::tools
