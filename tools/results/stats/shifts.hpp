#pragma once
// Decides where figures have changed in a series of runs. docs/trends.md gives the method and its
// error rates.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "results/stats/change.hpp"
#include "results/stats/levels.hpp"

namespace verbench::tools::results {

/// Fewer runs cannot show the noise between runs.
inline constexpr std::size_t min_runs_for_trend = 3;

struct run_value {
  std::size_t run = 0;
  std::vector<double> rounds;   ///< Not empty.
  bool one_connection = false;  ///< The rounds shared a connection.
  std::optional<double> disturbance{};
  double value = average_of(rounds);
};

/// One figure of one test at one size, in the runs that have it.
struct row_history {
  figure which{};
  std::vector<run_value> values;  ///< By rising run.
};

/// A `level_change` that exceeds the tolerance. Its positions are runs, and its levels are figures.
struct shift {
  shift_kind kind = shift_kind::step;
  std::size_t run = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  change found;  ///< Better or worse, or unclear if a busy host can explain it.
};

struct row_shifts {
  std::vector<shift> shifts;  ///< By rising run.
  bool is_noisy = false;      ///< Noise could hide a step of 10% in the middle of the series.
};

/// Returns an entry for each row. Rows with too few runs have no shifts.
std::vector<row_shifts> find_shifts(std::span<const row_history> rows,
                                    std::optional<double> tolerance_percent);

}  // namespace verbench::tools::results
