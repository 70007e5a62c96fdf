#pragma once

#include <string>

#include "results/comparison/fabric/judge.hpp"
#include "results/comparison/fabric/match.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Fits on a screen or two, however many pairs there are. Escaped for a terminal.
std::string fabric_summary(const saved_result& older, const saved_result& newer,
                           const fabric_match& matched, const fabric_verdict& found);

}  // namespace verbench::tools::results
