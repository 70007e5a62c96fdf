#pragma once
// A fabric's ranks, grouped by identical environment.

#include "report/table.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

struct rank_environments {
  /// Largest first, with a column for each fact that varies. What departs from the first is marked.
  table groups;
  table shared;  ///< The other facts.
};

rank_environments environments_of(const results::saved_fabric& fabric);

}  // namespace verbench::tools::report
