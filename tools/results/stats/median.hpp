#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

namespace verbench::tools::results {

/// Empty if there are no values.
inline std::optional<double> median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

}  // namespace verbench::tools::results
