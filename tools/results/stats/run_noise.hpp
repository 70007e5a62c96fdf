#pragma once
// How much a figure varies from run to run when nothing has changed.

#include <cstddef>
#include <span>
#include <vector>

namespace verbench::tools::results {

/// One row's figure in three or more runs, as logarithms.
struct log_series {
  std::vector<std::size_t> runs;  ///< The number of each run, rising.
  std::vector<double> values;
  /// The standard error of one value, going by the rounds within the runs. 0 if they do not show.
  double round_error = 0;
};

/// Half widths of the interval that noise keeps one run within. Each is estimated without the
/// change that it is used to test. So that change cannot hide itself, and searching for the largest
/// change cannot make the noise look small.
struct run_noise {
  std::vector<double> without_jump;  ///< At i: without the jump from value i - 1 to value i.
  std::vector<double> without_run;   ///< At i: without value i.
  double around_line = 0;            ///< Without a steady drift over the whole series.
};

/// The rows must be of one figure, since each is judged with the help of the others. `risk` is the
/// chance that a run falls outside an interval.
std::vector<run_noise> noise_between_runs(std::span<const log_series> rows, double risk);

/// A least-squares line through values at 0, 1, 2 and so on.
struct straight_line {
  explicit straight_line(std::span<const double> values);

  double first = 0;       ///< The line at the first value.
  double last = 0;        ///< The line at the last value.
  double squares = 0;     ///< The sum of the squared residuals.
  double rise_error = 0;  ///< The standard error of last - first, in standard deviations.
};

}  // namespace verbench::tools::results
