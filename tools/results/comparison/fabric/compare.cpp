#include "results/comparison/compare.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/comparison/fabric/comparison.hpp"

namespace verbench::tools::results {
namespace {

void check_both_are_fabrics(const saved_result& older, const saved_result& newer) {
  if (older.fabric && newer.fabric) return;
  throw_usage(
      fmt::format("'{}' is a fabric result, and '{}' is not", (older.fabric ? older : newer).source,
                  (older.fabric ? newer : older).source),
      "compare it with another from verbench-mpi fabric");
}

/// Why the two results cannot be compared. Empty if they can.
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
  for (const figure which : chosen.figures) {
    if (which == fabric.which) continue;
    throw_usage(fmt::format("--figure {} is not in these fabric results, which have only {}",
                            info_of(which).key, info_of(fabric.which).key),
                "leave it out");
  }
}

}  // namespace

comparison_outcome compare_fabrics(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen) {
  const auto throw_incomparable = [&](std::string_view why) {
    throw_usage(
        fmt::format("'{}' and '{}' have nothing to compare: {}", older.source, newer.source, why));
  };
  check_both_are_fabrics(older, newer);
  const saved_fabric& before = *older.fabric;
  const saved_fabric& now = *newer.fabric;
  if (const std::string why = mismatch_between(before, now); !why.empty()) throw_incomparable(why);
  check_figures(chosen, now);

  const fabric_match matched = match_fabrics(before, now);
  const fabric_verdict found = judge_fabric(before, now, matched, chosen);
  const bool incomplete = now.status == run_status::unfinished;
  // If no rank is in both results, these are different clusters, and no pair is missing.
  const bool shares_a_rank = std::ranges::count(matched.still_present, true) != 0;
  const bool has_verdict = found.newly_fails || (shares_a_rank && found.regressed());
  if (!found.median_ratio && !has_verdict && !incomplete)
    throw_incomparable("no pair ran in both, going by host, device and port");
  comparison_outcome made{
      fabric_summary(older, newer, matched, found), {}, incomplete, found.unclear};
  if (found.regressed()) made.regressed.push_back(now.test);
  return made;
}

}  // namespace verbench::tools::results
