#pragma once
// Whether figures have changed. docs/comparing.md gives the method, and how well it does.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "results/model/figures.hpp"

namespace verbench::tools::results {

/// The least change that counts, unless the user gives another: with rounds, and without.
inline constexpr double default_floor_percent = 3;
inline constexpr double default_tolerance_percent = 10;
/// By which two connections are taken to differ on an undisturbed host, where the files cannot
/// show it. A lower tolerance replaces it.
inline constexpr double connection_noise_percent = 7;

/// One figure of one test at one size, in each round. Neither side is empty.
struct row_samples {
  figure which{};
  std::vector<double> older;
  std::vector<double> newer;
  bool one_connection = false;  ///< All rounds of either side ran on one.
  /// The share of its time that each side lost to its host. Empty if its file does not say.
  std::optional<double> older_disturbance{};
  std::optional<double> newer_disturbance{};
};

enum class change_verdict : std::uint8_t {
  same,
  unclear,  ///< The evidence could not show a large change, or does not bear out the one seen.
  better,
  worse,
};

/// Why a row is unclear.
enum class unclear_cause : std::uint8_t { none, noise, one_connection, disturbance };

struct ratio_bounds {
  double low = 0;
  double high = 0;
};

struct change {
  double older = 0;
  double newer = 0;
  double ratio = 1;  ///< Of the newer to the older. Infinite from 0.
  std::optional<ratio_bounds>
      interval;  ///< Of the ratio. It needs two rounds on each side, and no 0.
  change_verdict verdict = change_verdict::same;
  unclear_cause cause = unclear_cause::none;
  double tolerance_percent = 0;  ///< The largest change that would not have counted.
};

/// Geometric, since noise is in proportion to the figure, unless a 0 rules that out.
double average_of(std::span<const double> figures);

/// A change for each row. The intervals all hold at once, 95 times in 100.
std::vector<change> judge(std::span<const row_samples> rows,
                          std::optional<double> tolerance_percent);

}  // namespace verbench::tools::results
