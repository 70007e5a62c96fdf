#pragma once
// A port's counters are totals with no times. To tell recent flaps and errors from old ones, each
// check leaves its readings in a state file for the next.

#include <chrono>
#include <optional>
#include <string>

#include "check/observation.hpp"

namespace verbench::tools::check {

/// Empty for a user who has no runtime folder.
std::optional<std::string> default_state_file();

/// Sets the `rises` of each port, and updates the file. A problem with the file is only noted in
/// `seen`, whose rises are then those during the check.
void find_rises(observation& seen, const std::optional<std::string>& state_file,
                std::chrono::seconds window);

}  // namespace verbench::tools::check
