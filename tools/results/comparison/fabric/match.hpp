#pragma once
// Which ranks and pairs of two fabric results are the same ones.

#include <optional>
#include <vector>

#include "results/model/fabric.hpp"

namespace verbench::tools::results {

struct matched_pair {
  const saved_pair* older;
  const saved_pair* newer;
};

/// It points into the results.
struct fabric_match {
  /// For each rank of the newer result, its number in the older.
  std::vector<std::optional<rank_number>> older_rank;
  std::vector<matched_pair> pairs;              ///< No probe is among them.
  std::vector<const saved_pair*> only_older{};  ///< Nor here.
};

/// Ranks match by host, device and port, and in order among those that share all three.
fabric_match match_fabrics(const saved_fabric& older, const saved_fabric& newer);

}  // namespace verbench::tools::results
