#pragma once
// The three steps of comparing two fabrics. docs/comparing.md gives the method and its error rates.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "results/comparison/compare.hpp"
#include "results/comparison/differences.hpp"
#include "results/model/fabric.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

// compare.cpp: which ranks and pairs are the same in both results.

struct matched_pair {
  const saved_pair* older;
  const saved_pair* newer;
};

/// Points into both results.
struct fabric_match {
  /// For each rank of the newer result, its number in the older.
  std::vector<std::optional<rank_number>> older_rank;
  std::vector<bool> still_present;              ///< For each rank of the older result.
  std::vector<matched_pair> pairs{};            ///< Without probes.
  std::vector<const saved_pair*> only_older{};  ///< Without probes.
};

/// Ranks match by host, device and port, and in order among those that share all three.
fabric_match match_fabrics(const saved_fabric& older, const saved_fabric& newer);

/// A difference that several hosts share is listed once, with their names in order.
differences changed_hosts(const saved_fabric& older, const saved_fabric& newer,
                          const fabric_match& matched);
differences changed_options(const saved_fabric& older, const saved_fabric& newer);

// judge.cpp: which of them have regressed.

/// The smallest changes that count, in percent.
struct fabric_tolerances {
  double whole = 0;
  double part = 0;        ///< For a rank, or a pair that was measured more than once.
  double single_run = 0;  ///< For a pair that was measured once.
};

struct changed_pair {
  const saved_pair* now;  ///< In the newer result.
  double older;
  std::optional<double> newer;  ///< Empty if it fails now.
  double loss;  ///< The logarithm of the ratio, signed so that more is worse. Infinite if it fails.
};

struct fabric_verdict {
  fabric_tolerances tolerances;
  std::optional<double> median_ratio{};  ///< newer / older, if any pair ran in both.
  bool whole_regressed = false;
  bool newly_fails = false;               ///< The newer run failed, and the older did not.
  std::vector<rank_number> lost_ranks{};  ///< Ranks that ran before and cannot now.
  std::vector<changed_pair> pairs{};      ///< Worst first.
  /// The newer result's slow pairs that were measured too few times to be sure.
  std::vector<const saved_pair*> unclear{};
  bool pairs_missing = false;  ///< Pairs are missing, and --allow-missing was not given.
  std::vector<const saved_outlier*> new_findings{};   ///< The newer scan's, which the older lacks.
  std::vector<const saved_outlier*> gone_findings{};  ///< The older scan's, which the newer lacks.
  std::size_t new_faults = 0;  ///< The new findings that no pair's figure need show.

  [[nodiscard]] bool regressed() const {
    return whole_regressed || newly_fails || pairs_missing || !lost_ranks.empty() ||
           !pairs.empty() || new_faults != 0;
  }
};

fabric_verdict judge_fabric(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched, const criteria& chosen);

struct fabric_comparison {
  fabric_match matched;
  fabric_verdict judged;
};

// summary.cpp: the output.

/// Fits on a screen or two, however many pairs there are. Escaped for a terminal.
std::string fabric_summary(const saved_result& older, const saved_result& newer,
                           const fabric_comparison& compared, bool is_short);
/// Its last line, without line breaks.
std::string fabric_conclusion(const saved_fabric& newer, const fabric_comparison& compared,
                              bool is_short);

}  // namespace verbench::tools::results
