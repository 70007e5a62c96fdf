#pragma once
// What has got worse in a fabric. docs/comparing.md gives the method, and how well it does.

#include <cstddef>
#include <optional>
#include <vector>

#include "results/comparison/criteria.hpp"
#include "results/comparison/fabric/match.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::results {

/// The least changes that count, in percent.
struct fabric_tolerances {
  double whole = 0;
  double part = 0;        ///< Of a rank, or of a pair that was measured more than once.
  double single_run = 0;  ///< Of a pair that was measured once.
};

struct regressed_pair {
  rank_number from;  ///< As the newer result numbers them.
  rank_number to;
  double older;
  std::optional<double> newer;  ///< Empty if it fails now.
};

struct fabric_verdict {
  fabric_tolerances tolerances;
  std::optional<double> median_ratio{};  ///< Of the newer to the older, if any pair ran in both.
  bool whole_regressed = false;
  bool newly_fails = false;               ///< The newer run failed, and the older did not.
  std::vector<rank_number> lost_ranks{};  ///< They took part before, and now cannot.
  std::vector<regressed_pair> pairs{};    ///< Worst first.
  std::size_t unclear = 0;                ///< Pairs that would count, had they been measured again.
  bool pairs_missing = false;  ///< The newer run ended without some, and no flag allows that.

  [[nodiscard]] bool regressed() const {
    return whole_regressed || newly_fails || pairs_missing || !lost_ranks.empty() || !pairs.empty();
  }
};

fabric_verdict judge_fabric(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched, const criteria& chosen);

}  // namespace verbench::tools::results
