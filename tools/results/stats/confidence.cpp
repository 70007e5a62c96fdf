#include "results/stats/confidence.hpp"

#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace verbench::tools {
namespace {

/// The 97.5th percentile of Student's t, to within 0.002.
double student_t(std::size_t degrees_of_freedom) {
  constexpr std::array table{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
  if (degrees_of_freedom <= table.size()) return table.at(degrees_of_freedom - 1);
  // The Cornish-Fisher expansion about the normal percentile.
  const auto n = static_cast<double>(degrees_of_freedom);
  return 1.95996 + (2.37227 / n) + (2.82250 / (n * n)) + (2.55585 / (n * n * n));
}

}  // namespace

confidence_interval interval_of_mean(std::span<const double> samples) {
  if (samples.size() < 2) throw std::invalid_argument("a confidence interval needs two samples");
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  const double half_width =
      student_t(samples.size() - 1) * std::sqrt(squares / (count - 1) / count);
  return {mean, mean - half_width, mean + half_width};
}

confidence_interval interval_of_ratio(std::span<const double> before,
                                      std::span<const double> after) {
  if (before.size() != after.size()) throw std::invalid_argument("a ratio needs whole pairs");
  std::vector<double> logarithms;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (!(before[i] > 0 && after[i] > 0))
      throw std::invalid_argument("a ratio needs positive figures");
    logarithms.push_back(std::log(after[i] / before[i]));
  }
  const confidence_interval found = interval_of_mean(logarithms);
  return {std::exp(found.estimate), std::exp(found.low), std::exp(found.high)};
}

}  // namespace verbench::tools
