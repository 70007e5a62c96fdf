#pragma once
// From measurements to the points of a chart. Each gives none if the figures are missing.

#include <string_view>
#include <vector>

#include "report/chart.hpp"
#include "report/grouped_results.hpp"

namespace verbench::tools::report {

/// A figure against bytes. `factor` takes it to `unit`.
std::vector<point> size_curve(const file_test& one, figure which, double factor,
                              std::string_view unit);

/// Microseconds against `scale::of_tail`, from all rounds' histograms together. Without one, the
/// percentiles that the table had.
std::vector<point> tail_curve(const size_rounds& one);

/// Whether it ran for long enough to have been timed in parts.
bool has_timeline(const size_rounds& one);

/// Gb/s against seconds, with the rounds end to end. Where intervals are too many to draw,
/// neighbours are averaged and their range is kept, so that a dropout still shows.
std::vector<point> time_curve(const size_rounds& one);

}  // namespace verbench::tools::report
