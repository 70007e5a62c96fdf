#pragma once

#include <span>

#include "results/model/suite.hpp"
#include "suite/arguments.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suites {

/// Runs one round of a row, and adds that to `record`. A row has a process of its own, so that one
/// which hangs or crashes in a driver costs only itself. Throws at a stop request.
void run_round(const planned_row& row, const order& given, const ledger& so_far,
               std::span<const known_issue> known_issues, entry& record);

}  // namespace verbench::tools::suites
