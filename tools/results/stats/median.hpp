#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

namespace verbench::tools::results {

/// What to take when an even count of values has two in the middle.
enum class middle_of_two : std::uint8_t { mean, lower, upper };

/// Empty if there are no values.
inline std::optional<double> median_of(std::vector<double> values,
                                       middle_of_two take = middle_of_two::mean) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  const double lower = values[(values.size() - 1) / 2];
  const double upper = values[values.size() / 2];
  if (take == middle_of_two::mean) return std::midpoint(lower, upper);
  return take == middle_of_two::lower ? lower : upper;
}

}  // namespace verbench::tools::results
