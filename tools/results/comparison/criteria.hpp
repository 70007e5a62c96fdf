#pragma once

#include <optional>
#include <vector>

#include "common/command_line.hpp"
#include "results/model/figures.hpp"

namespace verbench::tools::results {

struct criteria {
  std::optional<double> tolerance_percent{};
  std::vector<figure> figures{};  ///< From --figure. Empty for the default figures.
  bool allow_missing = false;     ///< From --allow-missing.
  bool fail_unclear = false;
};

/// The flags that fill in `chosen`, which must outlive them.
std::vector<flag> criteria_flags(criteria& chosen);

}  // namespace verbench::tools::results
