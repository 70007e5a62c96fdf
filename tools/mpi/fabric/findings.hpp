#pragma once
// The measurements of a fabric scan, and the outliers found in them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "mpi/fabric/cluster.hpp"
#include "mpi/fabric/schedule.hpp"
#include "results/model/fabric.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::mpi::fabric {

/// The median of a run's values. Empty if the run failed.
inline std::optional<double> figure_of(const run_result& measured) {
  return results::median_of(measured.values);
}

struct flow_record {
  flow pair;
  bool within_host = false;  ///< Such runs cross no cable, so they are compared separately.
  bool is_probe = false;     ///< An extra run, added to tell a bad host from a bad link.
  bool is_bad = false;       ///< It failed or was too slow every time.
  run_result first{};
  std::optional<double> again{};  ///< The best figure of its repeated runs.
};

struct outlier {
  using kind = results::outlier_kind;

  kind type = kind::link;
  std::vector<rank> ranks;           ///< A host's ranks, or the two ends of a link.
  std::vector<std::size_t> records;  ///< Indices of the bad records that it explains.
  bool as_sender = true;             ///< For a host: the roles in which it is bad.
  bool as_receiver = true;
};

struct findings {
  std::vector<flow_record> records;
  /// Indices of the records that represent a good pair: [0] between hosts, [1] within a host.
  std::array<std::optional<std::size_t>, 2> reference{};
  std::vector<outlier> outliers;

  [[nodiscard]] std::optional<std::size_t> reference_index(const flow_record& one) const {
    return reference.at(one.within_host ? 1 : 0);
  }
  [[nodiscard]] std::optional<double> reference_value(const flow_record& one) const {
    const std::optional<std::size_t> good = reference_index(one);
    return good ? figure_of(records[*good].first) : std::nullopt;
  }

  /// Whether all of the outlier's runs failed, as opposed to being slow.
  [[nodiscard]] bool fails(const outlier& one) const {
    return std::ranges::all_of(one.records, [&](std::size_t index) {
      return records[index].first.values.empty() && !records[index].again;
    });
  }
};

struct score {
  std::uint32_t runs = 0;
  std::uint32_t bad = 0;

  void count(const flow_record& one) {
    ++runs;
    bad += one.is_bad ? 1 : 0;
  }
  /// At least 3 runs in 4 are bad. Nearby partners or noise can give a few good runs.
  [[nodiscard]] bool is_bad_with_everyone() const { return runs >= 2 && 4 * bad >= 3 * runs; }
};

struct rank_score {
  score sending;
  score receiving;
};

/// Scores a rank by its runs with other hosts, if any, since local runs cross no cable.
inline std::vector<rank_score> score_ranks(const std::vector<flow_record>& records, rank ranks,
                                           bool symmetric) {
  std::vector<rank_score> between(ranks);
  std::vector<rank_score> within(ranks);
  for (const flow_record& one : records) {
    std::vector<rank_score>& scores = one.within_host ? within : between;
    for (const flow way : {one.pair, one.pair.reversed()}) {
      scores[way.from].sending.count(one);
      scores[way.to].receiving.count(one);
      if (!symmetric) break;
    }
  }
  for (rank each = 0; each < ranks; ++each) {
    if (between[each].sending.runs + between[each].receiving.runs == 0)
      between[each] = within[each];
  }
  return between;
}

/// One outlier per bad rank. If all ranks of a host are bad, they are merged into one outlier.
inline std::vector<outlier> bad_hosts(const std::vector<rank_score>& scores,
                                      const scheduler& placement) {
  std::vector<std::vector<outlier>> by_host(placement.hosts());
  std::vector<std::size_t> ranks_on(placement.hosts());
  for (rank each = 0; each < scores.size(); ++each) {
    const outlier suspect{outlier::kind::host,
                          {each},
                          {},
                          scores[each].sending.is_bad_with_everyone(),
                          scores[each].receiving.is_bad_with_everyone()};
    ++ranks_on[placement.host_of(each)];
    if (suspect.as_sender || suspect.as_receiver)
      by_host[placement.host_of(each)].push_back(suspect);
  }
  std::vector<outlier> found;
  for (std::size_t index = 0; index < by_host.size(); ++index) {
    const bool is_whole = by_host[index].size() == ranks_on[index];
    for (const outlier& suspect : by_host[index]) {
      if (!is_whole || &suspect == by_host[index].data()) {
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

inline void add_to_link(outlier& link, flow pair, std::size_t index, bool symmetric) {
  if (link.records.empty()) link.ranks = {pair.from, pair.to};
  link.records.push_back(index);
  link.type = symmetric || link.records.size() > 1 ? outlier::kind::link : outlier::kind::direction;
}

/// Attributes each bad record to a host, if that host is bad with nearly every partner. Otherwise
/// attributes it to a link, or to one direction of a link.
inline std::vector<outlier> find_outliers(const std::vector<flow_record>& records,
                                          const scheduler& placement, rank ranks, bool symmetric) {
  std::vector<outlier> found = bad_hosts(score_ranks(records, ranks, symmetric), placement);
  std::vector<outlier*> as_sender(ranks);
  std::vector<outlier*> as_receiver(ranks);
  for (outlier& bad_host : found) {
    for (const rank each : bad_host.ranks) {
      if (bad_host.as_sender) as_sender[each] = &bad_host;
      if (bad_host.as_receiver) as_receiver[each] = &bad_host;
    }
  }

  std::map<flow, outlier> links;
  for (std::size_t index = 0; index < records.size(); ++index) {
    if (!records[index].is_bad) continue;
    const flow pair = records[index].pair;
    outlier* const sender = as_sender[pair.from];
    outlier* const receiver = as_receiver[pair.to];
    if (sender != nullptr) sender->records.push_back(index);
    if (receiver != nullptr && receiver != sender) receiver->records.push_back(index);
    if (sender != nullptr || receiver != nullptr) continue;
    add_to_link(links[std::min(pair, pair.reversed())], pair, index, symmetric);
  }
  for (auto& [pair, link] : links) found.push_back(std::move(link));
  return found;
}

}  // namespace verbench::tools::mpi::fabric
