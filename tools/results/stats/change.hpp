#pragma once
// Decides whether figures have changed. docs/comparing.md gives the method and its error rates.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// The defaults of --tolerance: for a row with several rounds, and for a row with one.
inline constexpr double default_floor_percent = 3;
inline constexpr double default_tolerance_percent = 10;
/// The assumed difference between two connections on a quiet host, for files that cannot show it. A
/// lower --tolerance replaces it.
inline constexpr double connection_noise_percent = 7;
/// The default of --tolerance for a tail latency of a mix, in a row with one round. Few samples
/// decide a tail, so it varies far more than a median.
inline constexpr double mix_tail_tolerance_percent = 25;

/// The values of one figure, for one test and size, in both results. Neither list is empty.
struct row_samples {
  figure which{};
  std::vector<double> older;
  std::vector<double> newer;
  bool one_connection = false;  ///< On at least one side, all rounds shared a connection.
  /// The share of its time that each run waited for a CPU. Empty if its file does not say.
  std::optional<double> older_disturbance{};
  std::optional<double> newer_disturbance{};
  /// Replaces the default tolerance if the row has no interval.
  std::optional<double> lone_round_tolerance_percent{};
};

enum class change_verdict : std::uint8_t {
  same,
  unclear,  ///< Too noisy to confirm the change, or to rule out a large one.
  better,
  worse,
};

/// Why a row is unclear.
enum class unclear_cause : std::uint8_t {
  none,
  noise,
  one_connection,
  disturbance,
  one_step,      ///< No neighbouring step of the sweep confirms it.
  offered_load,  ///< The same share of the two sweeps is another load.
  lone_tail,     ///< Only the tail of a single round moved.
};

struct ratio_bounds {
  double low = 0;
  double high = 0;
};

struct change {
  double older = 0;
  double newer = 0;
  double ratio = 1;                      ///< newer / older. Infinite if older is 0.
  std::optional<ratio_bounds> interval;  ///< Needs two rounds on each side, and no value of 0.
  change_verdict verdict = change_verdict::same;
  unclear_cause cause = unclear_cause::none;
  double tolerance_percent = 0;  ///< The largest change that would not have counted.
};

/// Less noise than this is not believed.
inline constexpr double min_deviation = 0.001;

/// The standard deviation of the logarithms of a row's values.
struct pooled_stddev {
  double deviation = 0;
  std::size_t degrees_of_freedom = 1;
};

/// For each row, the half width of the interval that one value falls outside with probability
/// `risk`. For a single row, that is its standard deviation times Student's t.
std::vector<double> half_widths_of(std::span<const pooled_stddev> rows, double risk);

/// The most that a host can worsen a figure by taking the share `disturbance` of the run's time.
double slowdown_from(std::optional<double> disturbance);

/// The geometric mean, because noise is proportional to the value. Arithmetic if any value is 0.
double average_of(std::span<const double> figures);

/// Returns a change for each row. With 95% confidence, all intervals hold at once.
std::vector<change> judge(std::span<const row_samples> rows,
                          std::optional<double> tolerance_percent);

}  // namespace verbench::tools::results
