#pragma once
// A row as one number, and a run against its limits.

#include <functional>
#include <optional>
#include <string_view>

#include <verbench/measure/result.hpp>

#include "bench/request.hpp"

namespace verbench::tools {

/// In the unit that the table shows. Nothing on a side that has no such figure.
std::optional<double> figure_of(const row& done, figure wanted, const report::style& look);

/// Throws if the best row misses a limit. As in perftest, the small sizes of -a need not meet it.
void check_limits(const result& run, const limits& required, report::bandwidth_unit unit,
                  const std::function<void(std::string_view)>& on_notice);

}  // namespace verbench::tools
