#pragma once
// A soak's log, as JSON Lines. Each function returns one record and its newline. docs/results.md
// describes every key.

#include <string>

#include "results/model/soak_summary.hpp"

namespace verbench::tools::results {

/// Such as "2026-01-31T12:00:00.250Z".
std::string utc_with_milliseconds(wall_time time);

std::string log_line(const soak_start& start);
std::string log_line(const soak_interval& interval);
std::string log_line(const soak_event& event, const soak_start& start);
std::string log_line(const soak_end& end, const soak_summary& summary);

}  // namespace verbench::tools::results
