#pragma once
// What `verbench compare` and `verbench suite --baseline` share.

#include <optional>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "results/saved.hpp"

namespace verbench::tools::comparing {

struct criteria {
  std::optional<double> tolerance_percent;
};

/// Each flag writes to `chosen`.
std::vector<flag> criteria_flags(criteria& chosen);

struct findings {
  std::string text;                    ///< For a terminal.
  std::vector<std::string> regressed;  ///< The names of the newer result's tests that got worse.
};

/// Throws `error`, as bad usage, if the two have nothing in common.
findings compare_results(const results::saved_result& older, const results::saved_result& newer,
                         const criteria& chosen);

}  // namespace verbench::tools::comparing
