#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "results/comparison/fabric/comparison.hpp"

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

}  // namespace verbench::tools::results
