// Checks that two fabrics can be compared, and matches their ranks and pairs.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/comparison/fabric/comparison.hpp"
#include "results/comparison/format.hpp"

namespace verbench::tools::results {
namespace {

std::vector<std::optional<rank_number>> match_ranks(const saved_fabric& older,
                                                    const saved_fabric& newer) {
  std::map<std::string, std::deque<rank_number>> unmatched;
  for (rank_number rank = 0; rank < older.ranks.size(); ++rank)
    unmatched[older.ranks[rank].place()].push_back(rank);

  std::vector<std::optional<rank_number>> older_rank(newer.ranks.size());
  const auto take_first = [&](rank_number rank, std::deque<rank_number>& waiting) {
    if (waiting.empty()) return;
    older_rank[rank] = waiting.front();
    waiting.pop_front();
  };
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank)
    take_first(rank, unmatched[newer.ranks[rank].place()]);

  // A rank that has lost its device is known only by its host.
  std::map<std::string_view, std::deque<rank_number>> left_on_host;
  for (const auto& [place, ranks] : unmatched) {
    for (const rank_number rank : ranks) left_on_host[older.ranks[rank].host()].push_back(rank);
  }
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    const saved_rank& now = newer.ranks[rank];
    if (!older_rank[rank] && !now.problem.empty()) take_first(rank, left_on_host[now.host()]);
  }
  return older_rank;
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

/// Names the first difference in memory. Empty if there is none. A launcher can give each rank its
/// own flags, so the ranks are checked too.
std::string memory_mismatch(const saved_fabric& older, const saved_fabric& newer,
                            const fabric_match& matched) {
  if (!older.memory.agrees_with(newer.memory))
    return other_memory_text(newer.test, older.memory, newer.memory);
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    const std::optional<rank_number> match = matched.older_rank[rank];
    if (!match) continue;
    const saved_rank& before = older.ranks[*match];
    const saved_rank& now = newer.ranks[rank];
    if (before.problem.empty() && now.problem.empty() && before.memory.kind != now.memory.kind)
      return other_memory_text(now.place(), {before.memory}, {now.memory});
  }
  return {};
}

}  // namespace

fabric_match match_fabrics(const saved_fabric& older, const saved_fabric& newer) {
  using keyed_pair = std::pair<std::uint64_t, const saved_pair*>;
  std::vector<keyed_pair> index;
  for (const saved_pair& pair : older.pairs) {
    if (!pair.probe) index.emplace_back(older.key_of(pair.from, pair.to), &pair);
  }
  std::ranges::sort(index, {}, &keyed_pair::first);

  fabric_match found{match_ranks(older, newer), std::vector<bool>(older.ranks.size())};
  for (const std::optional<rank_number>& before : found.older_rank) {
    if (before) found.still_present[*before] = true;
  }
  std::vector<bool> is_matched(index.size());
  for (const saved_pair& pair : newer.pairs) {
    const std::optional<rank_number> from = found.older_rank[pair.from];
    const std::optional<rank_number> to = found.older_rank[pair.to];
    if (pair.probe || !from || !to) continue;
    const std::uint64_t key = older.key_of(*from, *to);
    const auto same = std::ranges::lower_bound(index, key, {}, &keyed_pair::first);
    if (same == index.end() || same->first != key) continue;
    found.pairs.push_back({same->second, &pair});
    is_matched[static_cast<std::size_t>(same - index.begin())] = true;
  }
  for (std::size_t place = 0; place < index.size(); ++place) {
    if (!is_matched[place]) found.only_older.push_back(index[place].second);
  }
  return found;
}

differences changed_hosts(const saved_fabric& older, const saved_fabric& newer,
                          const fabric_match& matched) {
  shared_differences shared;
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank) {
    if (!matched.older_rank[rank]) continue;
    const saved_rank& before = older.ranks[*matched.older_rank[rank]];
    const saved_rank& now = newer.ranks[rank];
    if (before.problem.empty() && now.problem.empty())
      shared.add(fact_differences(before.about, now.about), now.host());
  }
  differences all;
  if (older.mpi != newer.mpi) all.push_back({"mpi", older.mpi, newer.mpi});
  shared.move_to(all);
  // A host can have several ranks.
  for (difference& each : all) {
    const std::set<std::string> hosts(each.places.begin(), each.places.end());
    each.places.assign(hosts.begin(), hosts.end());
  }
  return all;
}

differences changed_options(const saved_fabric& older, const saved_fabric& newer) {
  differences all;
  if (!older.options.empty() && !newer.options.empty())
    all = fact_differences(older.options, newer.options);
  if (!older.memory.agrees_with(newer.memory))
    all.push_back(memory_difference(older.memory, newer.memory));
  if (older.pattern != newer.pattern) all.push_back({"pattern", older.pattern, newer.pattern});
  return all;
}

comparison_outcome compare_fabrics(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen) {
  const auto throw_incomparable = [&](std::string_view why) {
    throw_usage(
        fmt::format("'{}' and '{}' have nothing to compare: {}", older.source, newer.source, why));
  };
  if (!older.fabric || !newer.fabric) {
    throw_usage(
        fmt::format("'{}' is a fabric result, and '{}' is not",
                    (older.fabric ? older : newer).source, (older.fabric ? newer : older).source),
        "compare it with another from verbench-mpi fabric");
  }
  const saved_fabric& before = *older.fabric;
  const saved_fabric& now = *newer.fabric;
  if (const std::string why = mismatch_between(before, now); !why.empty()) throw_incomparable(why);
  for (const figure which : chosen.figures) {
    if (which == now.which) continue;
    throw_usage(fmt::format("--figure {} is not in these fabric results, which have only {}",
                            info_of(which).key, info_of(now.which).key),
                "leave it out");
  }

  const auto details = std::make_shared<fabric_comparison>();
  const fabric_match& matched = details->matched = match_fabrics(before, now);
  if (const std::string why = memory_mismatch(before, now, matched);
      !why.empty() && !chosen.ignore_memory)
    throw_incomparable(why);
  const fabric_verdict& found = details->judged = judge_fabric(before, now, matched, chosen);
  const bool incomplete = now.status == run_status::unfinished;
  // If no rank is in both results, these are different clusters, and no pair is missing.
  const bool shares_a_rank = std::ranges::count(matched.still_present, true) != 0;
  const bool has_verdict = found.newly_fails || (shares_a_rank && found.regressed());
  if (!found.median_ratio && !has_verdict && !incomplete)
    throw_incomparable("no pair ran in both, going by host, device and port");
  comparison_outcome made{.text = fabric_summary(older, newer, *details, chosen.short_form),
                          .regressed = {},
                          .incomplete = incomplete,
                          .unclear = found.unclear.size(),
                          .conclusion = fabric_conclusion(now, *details, chosen.short_form),
                          .older = &older,
                          .newer = &newer,
                          .fabric = details};
  if (found.regressed()) made.regressed.push_back(now.test);
  return made;
}

}  // namespace verbench::tools::results
