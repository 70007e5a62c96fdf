#pragma once
// A few rounds say little about one row's noise, but a suite has many rows. The distribution of
// noise over them is fitted, and serves each as a prior: empirical Bayes. It may have any shape, so
// a noisy row among quiet ones is not taken for quiet.

#include <cstddef>
#include <span>
#include <vector>

namespace verbench::tools::results {

/// How the logarithms of a row's rounds spread about their mean.
struct pooled_stddev {
  double deviation = 0;
  std::size_t degrees_of_freedom = 1;
};

/// For each row, the distance from the truth that one round passes, either way, with probability
/// `risk`. For a row on its own that is its deviation times Student's t.
std::vector<double> half_widths_of(std::span<const pooled_stddev> rows, double risk);

}  // namespace verbench::tools::results
