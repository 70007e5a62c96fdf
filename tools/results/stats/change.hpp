#pragma once
// Whether figures have changed. docs/comparing.md gives the method, and how well it does.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "results/model/figures.hpp"

namespace verbench::tools::comparing {

/// The least change that counts, unless the user gives another: with rounds, and without.
inline constexpr double usual_floor_percent = 3;
inline constexpr double usual_tolerance_percent = 10;
/// By which two connections are taken to differ on an undisturbed host, where the files cannot
/// show it. A lower tolerance replaces it.
inline constexpr double connection_noise_percent = 7;

/// One figure of one test at one size, in each round. Neither side is empty.
struct rounds {
  results::figure which{};
  std::vector<double> older;
  std::vector<double> newer;
  bool one_connection = false;  ///< All rounds of either side ran on one.
  /// The share of its time that each side lost to its host. Empty if its file does not say.
  std::optional<double> older_disturbance{};
  std::optional<double> newer_disturbance{};
};

enum class movement : std::uint8_t {
  same,
  unclear,  ///< The evidence could not show a large change, or does not bear out the one seen.
  better,
  worse,
};

/// Why a row is unclear.
enum class doubt : std::uint8_t { none, noise, one_connection, disturbance };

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
  doubt cause = doubt::none;
  double tolerance_percent = 0;  ///< The largest change that would not have counted.
};

/// Geometric, since noise is in proportion to the figure, unless a 0 rules that out.
double average_of(std::span<const double> figures);

/// A change for each row. The intervals all hold at once, 95 times in 100.
std::vector<change> judge(std::span<const rounds> rows, std::optional<double> tolerance_percent);

}  // namespace verbench::tools::comparing
