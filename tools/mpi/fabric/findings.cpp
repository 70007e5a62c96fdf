#include "mpi/fabric/findings.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "mpi/fabric/schedule.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

struct score {
  std::uint32_t runs = 0;
  std::uint32_t bad = 0;

  void count(const record& one) {
    ++runs;
    bad += one.is_bad ? 1 : 0;
  }
  /// A few good runs are allowed, since some partners are near, and noise clears some.
  [[nodiscard]] bool is_bad_with_everyone() const { return runs >= 2 && 4 * bad >= 3 * runs; }
};

struct standing {
  score sending;
  score receiving;
};

/// A rank is judged by its runs with other hosts, if it has any: a bad cable spares the rest.
std::vector<standing> standings_of(const std::vector<record>& records, rank ranks, bool symmetric) {
  std::vector<standing> between(ranks);
  std::vector<standing> within(ranks);
  for (const record& one : records) {
    std::vector<standing>& tally = one.within_host ? within : between;
    for (const flow way : {one.pair, one.pair.reversed()}) {
      tally[way.from].sending.count(one);
      tally[way.to].receiving.count(one);
      if (!symmetric) break;
    }
  }
  for (rank each = 0; each < ranks; ++each) {
    if (between[each].sending.runs + between[each].receiving.runs == 0)
      between[each] = within[each];
  }
  return between;
}

/// One for each bad rank, or for each host whose ranks are all bad.
std::vector<outlier> bad_hosts(const std::vector<standing>& standings, const turn_dealer& layout) {
  std::vector<std::vector<outlier>> by_host(layout.hosts());
  std::vector<std::size_t> ranks_on(layout.hosts());
  for (rank each = 0; each < standings.size(); ++each) {
    const outlier suspect{outlier::kind::host,
                          {each},
                          {},
                          standings[each].sending.is_bad_with_everyone(),
                          standings[each].receiving.is_bad_with_everyone()};
    ++ranks_on[layout.host_of(each)];
    if (suspect.as_sender || suspect.as_receiver) by_host[layout.host_of(each)].push_back(suspect);
  }
  std::vector<outlier> found;
  for (std::size_t place = 0; place < by_host.size(); ++place) {
    const bool is_whole = by_host[place].size() == ranks_on[place];
    for (const outlier& suspect : by_host[place]) {
      if (!is_whole || &suspect == by_host[place].data()) {
        found.push_back(suspect);
        continue;
      }
      found.back().ranks.push_back(suspect.ranks.front());
      found.back().as_sender |= suspect.as_sender;
      found.back().as_receiver |= suspect.as_receiver;
    }
  }
  return found;
}

void add_to_link(outlier& link, flow pair, std::size_t place, bool symmetric) {
  if (link.records.empty()) link.ranks = {pair.from, pair.to};
  link.records.push_back(place);
  link.blamed =
      symmetric || link.records.size() > 1 ? outlier::kind::link : outlier::kind::direction;
}

}  // namespace

std::optional<double> figure_of(const reading& taken) {
  if (taken.values.size() < 2)
    return taken.values.empty() ? std::nullopt : std::optional(taken.values.front());
  std::vector<double> sorted = taken.values;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

bool findings::fails(const outlier& one) const {
  return std::ranges::all_of(one.records, [&](std::size_t place) {
    return records[place].first.values.empty() && !records[place].again;
  });
}

std::vector<outlier> assign_blame(const std::vector<record>& records, const turn_dealer& layout,
                                  rank ranks, bool symmetric) {
  std::vector<outlier> found = bad_hosts(standings_of(records, ranks, symmetric), layout);
  std::vector<outlier*> as_sender(ranks);
  std::vector<outlier*> as_receiver(ranks);
  for (outlier& bad_host : found) {
    for (const rank each : bad_host.ranks) {
      if (bad_host.as_sender) as_sender[each] = &bad_host;
      if (bad_host.as_receiver) as_receiver[each] = &bad_host;
    }
  }

  std::map<flow, outlier> links;
  for (std::size_t place = 0; place < records.size(); ++place) {
    if (!records[place].is_bad) continue;
    const flow pair = records[place].pair;
    outlier* const sender = as_sender[pair.from];
    outlier* const receiver = as_receiver[pair.to];
    if (sender != nullptr) sender->records.push_back(place);
    if (receiver != nullptr && receiver != sender) receiver->records.push_back(place);
    if (sender != nullptr || receiver != nullptr) continue;
    add_to_link(links[std::min(pair, pair.reversed())], pair, place, symmetric);
  }
  for (auto& [pair, link] : links) found.push_back(std::move(link));
  return found;
}

}  // namespace verbench::tools::mpi::fabric
