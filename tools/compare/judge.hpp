#pragma once
// Whether figures have changed. docs/comparing.md gives the method, and how well it does.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "results/figures.hpp"

namespace verbench::tools::comparing {

/// The least change that counts, unless the user gives another: with rounds, and without.
inline constexpr double usual_floor_percent = 3;
inline constexpr double usual_tolerance_percent = 10;

/// One figure of one test at one size, in each round. Neither side is empty.
struct rounds {
  results::figure which{};
  std::vector<double> older;
  std::vector<double> newer;
};

enum class movement : std::uint8_t {
  same,
  unclear,  ///< Noise could explain the change, or could hide a large one.
  better,
  worse,
};

struct bounds {
  double low = 0;
  double high = 0;
};

struct change {
  double older = 0;
  double newer = 0;
  double ratio = 1;                ///< Of the newer to the older. Infinite from 0.
  std::optional<bounds> interval;  ///< Of the ratio. It needs two rounds on each side, and no 0.
  movement verdict = movement::same;
};

/// A change for each row. The intervals all hold at once, 95 times in 100.
std::vector<change> judge(std::span<const rounds> rows, std::optional<double> tolerance_percent);

}  // namespace verbench::tools::comparing
