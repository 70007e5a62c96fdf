#pragma once

#include <string>

#include "results/comparison/fabric/judge.hpp"
#include "results/comparison/fabric/match.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

/// A summary that fits a screen or two, however many pairs there are. It is safe for a terminal.
std::string fabric_summary(const saved_result& older, const saved_result& newer,
                           const fabric_match& matched, const fabric_verdict& found);

}  // namespace verbench::tools::results
