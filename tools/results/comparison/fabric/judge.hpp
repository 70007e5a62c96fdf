#pragma once
// Finds the regressions in a fabric. docs/comparing.md gives the method and its error rates.

#include <cstddef>
#include <optional>
#include <vector>

#include "results/comparison/criteria.hpp"
#include "results/comparison/fabric/match.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::results {

/// The smallest changes that count, in percent.
struct fabric_tolerances {
  double whole = 0;
  double part = 0;        ///< For a rank, or a pair that was measured more than once.
  double single_run = 0;  ///< For a pair that was measured once.
};

struct regressed_pair {
  rank_number from;  ///< The ranks in the newer result.
  rank_number to;
  double older;
  std::optional<double> newer;  ///< Empty if it fails now.
};

struct fabric_verdict {
  fabric_tolerances tolerances;
  std::optional<double> median_ratio{};  ///< newer / older, if any pair ran in both.
  bool whole_regressed = false;
  bool newly_fails = false;               ///< The newer run failed, and the older did not.
  std::vector<rank_number> lost_ranks{};  ///< Ranks that ran before and cannot now.
  std::vector<regressed_pair> pairs{};    ///< Worst first.
  std::size_t unclear = 0;     ///< Slow pairs that were measured too few times to be sure.
  bool pairs_missing = false;  ///< Pairs are missing, and --allow-missing was not given.

  [[nodiscard]] bool regressed() const {
    return whole_regressed || newly_fails || pairs_missing || !lost_ranks.empty() || !pairs.empty();
  }
};

fabric_verdict judge_fabric(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched, const criteria& chosen);

}  // namespace verbench::tools::results
