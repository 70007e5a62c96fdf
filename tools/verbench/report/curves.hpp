#pragma once
// Turns measurements into the points of a chart. Missing figures give no points.

#include <string_view>
#include <vector>

#include "report/chart.hpp"
#include "report/grouped_results.hpp"

namespace verbench::tools::report {

/// A figure against the message size. `factor` converts the figure to `unit`.
std::vector<point> size_curve(const file_test& one, figure which, double factor,
                              std::string_view unit);

/// Latency against percentile (`scale::of_tail`), from the merged histograms of all rounds. Without
/// a histogram, uses the median, p99 and p99.9.
std::vector<point> tail_curve(const size_rounds& one);

/// Whether the run was long enough to record more than one interval.
bool has_timeline(const size_rounds& one);

/// Gb/s against seconds, with the rounds one after another. If there are too many intervals to
/// draw, neighbours are averaged and their range is kept, so that a short drop still shows.
std::vector<point> time_curve(const size_rounds& one);

}  // namespace verbench::tools::report
