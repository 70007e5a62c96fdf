#pragma once
// What a comparison and a trend take from the rounds of one size.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "results/model/result.hpp"
#include "results/stats/change.hpp"

namespace verbench::tools::results {

struct independent_values {
  std::vector<double> values;
  bool one_connection = false;  ///< The values are rounds on one connection: not independent.
};

/// With several connections, returns the average of each. With one, returns each round.
independent_values values_of(figure which, std::span<const measurement* const> measured);

/// Empty unless both sides have the figure.
std::optional<row_samples> samples_of(figure which, std::span<const measurement* const> older,
                                      std::span<const measurement* const> newer);

/// Takes the median, because a few disturbed rounds already widen the confidence interval.
std::optional<double> disturbance_of(std::span<const measurement* const> measured);
std::optional<double> disturbance_of(const saved_result& whole);

/// Whether any figure in `chosen` belongs to this kind of test, and so replaces its headline
/// figure.
bool has_chosen_figure(const measurement& row, std::span<const figure> chosen);

/// The first of these that a row has is its headline. A timed run of perftest has no median.
inline constexpr std::array headline_figures{figure::gbps, figure::median_us, figure::mean_us};

}  // namespace verbench::tools::results
