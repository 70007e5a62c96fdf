#pragma once

#include <string>

#include <verbench/config/options.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::tools {

/// The time that a row's figures cover, or 0 if that is unknown.
double measured_seconds(const result& run, const row& done);

/// One line with what the table omits: the `seconds` that all rows measured and, for the last row,
/// its share of the line rate, its rate beside the rate limit, and a timed run's percentiles.
std::string summary_of(const result& run, const options& opts, double seconds);

}  // namespace verbench::tools
