// Each change is handled as a "loss": the logarithm of the ratio, signed so that more is worse.

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "results/comparison/fabric/comparison.hpp"
#include "results/stats/change.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::results {
namespace {

/// The median of fewer values does not confirm a slowdown.
constexpr std::size_t min_to_confirm = 3;

/// Estimates the standard deviation from the first quartile of the pairwise distances (Rousseeuw
/// and Croux's Qn). That tolerates outliers in half of the values, which one bad rank of four
/// causes.
double robust_deviation(std::span<const double> sorted) {
  constexpr double quartile_to_deviation = 2.2219;
  const std::size_t kept = std::min<std::size_t>(sorted.size(), 64);
  const auto sample = [&](std::size_t i) {
    return sorted[((2 * i) + 1) * sorted.size() / (2 * kept)];
  };
  std::vector<double> distances;
  for (std::size_t high = 1; high < kept; ++high) {
    for (std::size_t low = 0; low < high; ++low) distances.push_back(sample(high) - sample(low));
  }
  std::ranges::sort(distances);
  return quartile_to_deviation * distances[distances.size() / 4];
}

/// The centre and the spread of a set of losses.
struct loss_distribution {
  double median = 0;                ///< The lower median, so that a slow half is not a slow fabric.
  std::optional<double> deviation;  ///< Empty if there are too few losses.
  double noise_limit = 0;           ///< Noise alone is unlikely to take any loss above this.

  explicit loss_distribution(std::vector<double> losses) {
    constexpr std::size_t min_to_show_noise = 6;
    constexpr double risk = 0.002;
    constexpr double quartile_to_centre = 0.6745;
    if (losses.empty()) return;
    std::ranges::sort(losses);
    median = *median_of(losses, middle_of_two::lower);
    if (losses.size() < min_to_show_noise) return;
    const auto count = static_cast<double>(losses.size());
    // Widen the estimate for a small sample, whose values may be close by chance.
    deviation = robust_deviation(losses) * (1 + (min_to_show_noise / count));
    // The better quartile does not move until three quarters of the pairs are bad.
    const double centre = losses[losses.size() / 4] + (quartile_to_centre * *deviation);
    noise_limit = std::max(centre, 0.0) + (*deviation * std::sqrt(2 * std::log(count / risk)));
  }
};

double loss_between(double older, double newer, const saved_fabric& fabric) {
  const auto logarithm = [](double value) { return std::log(std::max(value, 1e-12)); };
  const double rise = logarithm(newer) - logarithm(older);
  return fabric.more_is_better() ? -rise : rise;
}

double loss_of(double percent, const saved_fabric& fabric) {
  return std::abs(std::log(fabric.ratio_when_worse_by(percent)));
}

/// The pairs that ran in the older result.
std::vector<changed_pair> changes_in(const saved_fabric& older, const saved_fabric& newer,
                                     const fabric_match& matched) {
  std::vector<changed_pair> changes;
  changes.reserve(matched.pairs.size());
  for (const matched_pair& pair : matched.pairs) {
    const std::optional<double> before = older.figure_of(*pair.older);
    if (!before) continue;
    const std::optional<double> after = newer.figure_of(*pair.newer);
    changes.push_back(
        {pair.newer, *before, after,
         after ? loss_between(*before, *after, newer) : std::numeric_limits<double>::infinity()});
  }
  return changes;
}

/// For each rank, whether most of the pairs that have it at `end` are slower.
std::vector<bool> slowed_ranks(std::span<const changed_pair> changes, const saved_fabric& fabric,
                               rank_number saved_pair::* end, double min_loss) {
  std::vector<std::vector<double>> losses(fabric.ranks.size());
  for (const changed_pair& change : changes) {
    if (!change.newer) continue;
    if (fabric.symmetric) {
      losses[change.now->from].push_back(change.loss);
      losses[change.now->to].push_back(change.loss);
    } else {
      losses[change.now->*end].push_back(change.loss);
    }
  }
  std::vector<std::size_t> judged;
  std::vector<double> medians;
  for (std::size_t rank = 0; rank < losses.size(); ++rank) {
    if (losses[rank].size() < min_to_confirm) continue;
    judged.push_back(rank);
    medians.push_back(*median_of(std::move(losses[rank])));
  }
  const loss_distribution ranks(medians);
  const double bar = std::max(ranks.noise_limit, std::max(ranks.median, 0.0) + min_loss);
  std::vector<bool> slowed(fabric.ranks.size());
  for (std::size_t at = 0; at < judged.size(); ++at) slowed[judged[at]] = medians[at] > bar;
  return slowed;
}

fabric_tolerances tolerances_for(const saved_fabric& newer, std::optional<double> given) {
  if (given) return {*given, *given, *given};
  // The scan retested only the pairs beyond its own tolerance. A smaller drop may be chance.
  return {default_floor_percent, default_tolerance_percent,
          std::max(default_tolerance_percent, newer.tolerance_percent)};
}

void judge_whole(const loss_distribution& all, std::size_t pairs, const saved_fabric& newer,
                 fabric_verdict& into) {
  if (pairs == 0) return;
  into.median_ratio = std::exp(newer.more_is_better() ? -all.median : all.median);
  if (!all.deviation) into.tolerances.whole = into.tolerances.part;
  // Pairs that share a rank share its noise, so there are at most as many samples as ranks.
  const auto independent = static_cast<double>(std::min(pairs, newer.ranks.size()));
  const double noise = 3 * all.deviation.value_or(0) / std::sqrt(independent);
  into.whole_regressed = all.median > std::max(noise, loss_of(into.tolerances.whole, newer));
}

void judge_pairs(std::span<const changed_pair> changes, const loss_distribution& all,
                 const saved_fabric& newer, fabric_verdict& into) {
  const double least = loss_of(into.tolerances.part, newer);
  // A drop just within the scan's tolerance looks larger if the older value was high by chance.
  const bool allows_for_dips = into.tolerances.single_run > into.tolerances.part;
  const double min_single_run_loss =
      allows_for_dips ? loss_of(into.tolerances.single_run, newer) + all.noise_limit : least;
  const std::vector<bool> senders = slowed_ranks(changes, newer, &saved_pair::from, least);
  const std::vector<bool> receivers = slowed_ranks(changes, newer, &saved_pair::to, least);
  for (const changed_pair& change : changes) {
    if (change.newer && change.loss <= least) continue;
    const saved_pair& now = *change.now;
    if (now.again && loss_between(change.older, *now.again, newer) <= least) continue;
    const bool stands_out = change.loss > all.noise_limit;
    const bool confirmed =
        now.again || now.values.size() >= min_to_confirm || change.loss > min_single_run_loss;
    if (!change.newer || senders[now.from] || receivers[now.to] || (stands_out && confirmed)) {
      into.pairs.push_back(change);
    } else if (stands_out) {
      into.unclear.push_back(&now);
    }
  }
  std::ranges::sort(into.pairs, {},
                    [](const changed_pair& change) { return std::pair(-change.loss, change.now); });
}

/// What a finding blames, in terms that do not depend on the numbers of the ranks.
std::pair<outlier_kind, std::set<std::string>> identity_of(const saved_outlier& finding,
                                                           const saved_fabric& fabric) {
  // The first release called a NIC a host, and named no subject.
  const outlier_kind kind = finding.kind == outlier_kind::nic ? outlier_kind::host : finding.kind;
  if (kind != outlier_kind::host && !finding.subject.empty()) return {kind, {finding.subject}};
  std::set<std::string> places;
  for (const rank_number rank : finding.ranks) places.insert(fabric.ranks[rank].place());
  return {kind, places};
}

std::vector<const saved_outlier*> findings_only_in(const saved_fabric& one,
                                                   const saved_fabric& other) {
  std::set<std::pair<outlier_kind, std::set<std::string>>> known;
  for (const saved_outlier& each : other.outliers) known.insert(identity_of(each, other));
  std::vector<const saved_outlier*> found;
  for (const saved_outlier& each : one.outliers) {
    if (!known.contains(identity_of(each, one))) found.push_back(&each);
  }
  return found;
}

void judge_findings(const saved_fabric& older, const saved_fabric& newer, fabric_verdict& into) {
  // An unfinished scan names nothing.
  if (newer.status == run_status::unfinished) return;
  into.new_findings = findings_only_in(newer, older);
  into.gone_findings = findings_only_in(older, newer);
  for (const saved_outlier* each : into.new_findings)
    into.new_faults += info_of(each->kind).shows_in_pairs ? 0U : 1U;
}

}  // namespace

fabric_verdict judge_fabric(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched, const criteria& chosen) {
  fabric_verdict found{tolerances_for(newer, chosen.tolerance_percent)};
  found.pairs_missing = !matched.only_older.empty() && !chosen.allow_missing &&
                        newer.status != run_status::unfinished;
  found.newly_fails = newer.status == run_status::failed && older.status != run_status::failed &&
                      older.status != run_status::unsupported;
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    const std::optional<rank_number> before = matched.older_rank[rank];
    if (before && older.ranks[*before].problem.empty() && !newer.ranks[rank].problem.empty())
      found.lost_ranks.push_back(rank);
  }

  const std::vector<changed_pair> changes = changes_in(older, newer, matched);
  std::vector<double> losses;
  for (const changed_pair& change : changes) {
    if (change.newer) losses.push_back(change.loss);
  }
  const std::size_t ran_in_both = losses.size();
  const loss_distribution all(std::move(losses));
  judge_whole(all, ran_in_both, newer, found);
  judge_pairs(changes, all, newer, found);
  judge_findings(older, newer, found);
  return found;
}

}  // namespace verbench::tools::results
