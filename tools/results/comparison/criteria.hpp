#pragma once

#include <optional>
#include <vector>

#include "common/command_line.hpp"
#include "results/model/figures.hpp"

namespace verbench::tools::results {

struct criteria {
  std::optional<double> tolerance_percent{};
  std::vector<figure> figures{};  ///< A test that can have none is judged by its headline.
  bool allow_missing = false;     ///< What only the older result ran is no regression.
  bool fail_unclear = false;
};

/// Each flag writes to `chosen`.
std::vector<flag> criteria_flags(criteria& chosen);

}  // namespace verbench::tools::results
