#pragma once
// A fabric's ranks, grouped by identical environment.

#include "report/table.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

struct rank_environments {
  /// Largest group first, with a column for each key that varies. Differences from the first group
  /// are marked.
  table groups;
  table shared;  ///< The keys that are equal in all groups.
};

rank_environments environments_of(const results::saved_fabric& fabric);

}  // namespace verbench::tools::report
