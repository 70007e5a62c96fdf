#include "results/comparison/fabric/compare.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/comparison/fabric/judge.hpp"
#include "results/comparison/fabric/match.hpp"
#include "results/comparison/fabric/summary.hpp"

namespace verbench::tools::comparing {
namespace {

using results::saved_fabric;
using results::saved_result;

void check_both_are_fabrics(const saved_result& older, const saved_result& newer) {
  if (older.fabric && newer.fabric) return;
  throw_usage(
      fmt::format("'{}' is a fabric result, and '{}' is not", (older.fabric ? older : newer).source,
                  (older.fabric ? newer : older).source),
      "compare it with another from verbench-mpi fabric");
}

/// Empty if their figures mean the same.
std::string mismatch_between(const saved_fabric& older, const saved_fabric& newer) {
  if (older.test != newer.test)
    return fmt::format("one ran {}, and the other {}", older.test, newer.test);
  if (older.which != newer.which) return "they have different figures";
  if (older.symmetric != newer.symmetric) return "only one has both directions in each figure";
  if (older.size_bytes && newer.size_bytes && older.size_bytes != newer.size_bytes)
    return fmt::format("one sent {} bytes, and the other {}", *older.size_bytes, *newer.size_bytes);
  return {};
}

void check_figures(const criteria& chosen, const saved_fabric& fabric) {
  for (const results::figure which : chosen.figures) {
    if (which == fabric.which) continue;
    throw_usage(fmt::format("--figure {} is not in these fabric results, which have only {}",
                            results::entry_of(which).key, results::entry_of(fabric.which).key),
                "leave it out");
  }
}

}  // namespace

findings compare_fabrics(const saved_result& older, const saved_result& newer,
                         const criteria& chosen) {
  const auto refuse_as = [&](std::string_view why) {
    throw_usage(
        fmt::format("'{}' and '{}' have nothing to compare: {}", older.source, newer.source, why));
  };
  check_both_are_fabrics(older, newer);
  const saved_fabric& before = *older.fabric;
  const saved_fabric& now = *newer.fabric;
  if (const std::string why = mismatch_between(before, now); !why.empty()) refuse_as(why);
  check_figures(chosen, now);

  const fabric_match matched = match_fabrics(before, now);
  const fabric_verdict found = judge_fabric(before, now, matched, chosen);
  const bool cut_short = now.status == results::ending::unfinished;
  // Results of two different clusters have not lost each other's pairs.
  const bool shares_a_rank =
      std::ranges::any_of(matched.older_rank, [](const auto& rank) { return rank.has_value(); });
  const bool has_verdict = found.newly_fails || (shares_a_rank && found.regressed());
  if (!found.median_ratio && !has_verdict && !cut_short)
    refuse_as("no pair ran in both, going by host, device and port");
  findings made{account_of(older, newer, matched, found), {}, cut_short, found.unclear};
  if (found.regressed()) made.regressed.push_back(now.test);
  return made;
}

}  // namespace verbench::tools::comparing
