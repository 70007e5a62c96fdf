#pragma once

#include <span>

#include "suite/arguments.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {

/// Runs one round of a row, and adds that to `record`. A row has a process of its own, so that one
/// which hangs or crashes in a driver costs only itself. Throws at a stop request.
void run_round(const planned_row& row, const arguments& args, const suite_result& suite,
               std::span<const known_issue> known_issues, row_result& result);

}  // namespace verbench::tools::suite
