#pragma once
// A few rounds say little about one row's noise, but a suite has many rows. So the distribution of
// noise over all rows is fitted, and serves as the prior for each (empirical Bayes). The
// distribution can have any shape, so a noisy row among quiet ones is still seen as noisy.

#include <cstddef>
#include <span>
#include <vector>

namespace verbench::tools::results {

/// The standard deviation of the logarithms of a row's values.
struct pooled_stddev {
  double deviation = 0;
  std::size_t degrees_of_freedom = 1;
};

/// For each row, the half width of the interval that one round falls outside with probability
/// `risk`. For a single row, that is its standard deviation times Student's t.
std::vector<double> half_widths_of(std::span<const pooled_stddev> rows, double risk);

}  // namespace verbench::tools::results
