#pragma once

#include <span>

#include "suite/arguments.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {

/// Runs one round of a row, and updates `result`. Each round has its own process, so a hang or a
/// crash in a driver fails only that row. Throws at a stop request.
void run_round(const planned_row& row, const arguments& args, const suite_result& suite,
               std::span<const known_issue> known_issues, row_result& result);

}  // namespace verbench::tools::suite
