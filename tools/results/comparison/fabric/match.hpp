#pragma once
// Matches the ranks and the pairs of two fabric results.

#include <optional>
#include <vector>

#include "results/model/fabric.hpp"

namespace verbench::tools::results {

struct matched_pair {
  const saved_pair* older;
  const saved_pair* newer;
};

/// Points into both results.
struct fabric_match {
  /// For each rank of the newer result, its number in the older.
  std::vector<std::optional<rank_number>> older_rank;
  std::vector<matched_pair> pairs;              ///< Without probes.
  std::vector<const saved_pair*> only_older{};  ///< Without probes.
};

/// Ranks match by host, device and port, and in order among those that share all three.
fabric_match match_fabrics(const saved_fabric& older, const saved_fabric& newer);

}  // namespace verbench::tools::results
