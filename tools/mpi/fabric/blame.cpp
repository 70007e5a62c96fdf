// A switch is blamed only if nearly every one of its ports is bad, so that a few NICs or hosts
// could not explain the same runs. The search goes from the spine down to the NICs. Each step needs
// bad runs that are still unexplained, and a last one drops what the later findings explain too.

#include "mpi/fabric/blame.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace verbench::tools::mpi::fabric {
namespace {

using kind = outlier::kind;
using record_indices = std::vector<std::size_t>;

struct score {
  std::size_t runs = 0;
  std::size_t bad = 0;

  void count(bool is_bad) {
    ++runs;
    bad += is_bad ? 1 : 0;
  }
  /// At least 3 runs in 4 are bad. Nearby partners or noise can give a few good runs.
  [[nodiscard]] bool is_mostly_bad(std::size_t least_runs = 1) const {
    return runs >= least_runs && 4 * bad >= 3 * runs;
  }
  [[nodiscard]] double bad_share() const {
    return runs == 0 ? 0 : static_cast<double>(bad) / static_cast<double>(runs);
  }
};

/// The runs of a set of ranks that go the same way. A fault in a switch spoils all of them or none.
struct route {
  enum class way : std::uint8_t { inside, outward, inward };

  distance apart;
  way goes = way::inside;

  friend auto operator<=>(const route&, const route&) = default;
};

using runs_by_route = std::map<route, record_indices>;

/// The roles in which a rank is bad, and with whom.
struct rank_fault {
  bool as_client = false;
  bool as_server = false;
  bool only_nearby = false;  ///< A fixed delay stands out only over the shortest distance.

  [[nodiscard]] bool exists() const { return as_client || as_server; }
  [[nodiscard]] std::string text() const {
    std::string_view role;
    if (as_client != as_server) role = as_client ? " as the client" : " as the server";
    return fmt::format("with everyone{}{}", only_nearby ? " on its switch" : "", role);
  }
};

/// The most runs that any one host takes part in.
std::size_t most_on_one_host(std::span<const flow> flows, const layout& places) {
  std::map<std::uint32_t, std::size_t> runs_of_host;
  std::size_t most = 0;
  for (const flow pair : flows) {
    for (const rank end : {pair.from, pair.to})
      most = std::max(most, ++runs_of_host[places.host_of(end)]);
  }
  return most;
}

/// What every search needs.
struct evidence {
  std::span<const flow_record> records;
  std::span<const member> members;
  const layout& places;
  bool symmetric;
};

/// One search for bad switches, hosts and NICs.
class part_search : evidence {
 public:
  /// It ignores the records that are `settled`. With `only_failures`, a slow run counts as good.
  part_search(const evidence& given, const std::vector<bool>& settled, bool only_failures)
      : evidence(given),
        only_failures_(only_failures),
        runs_of_(places.ranks()),
        is_explained_(settled) {
    for (std::size_t index = 0; index < records.size(); ++index) {
      if (settled[index]) continue;
      runs_of_[records[index].pair.from].push_back(index);
      runs_of_[records[index].pair.to].push_back(index);
    }
  }

  std::vector<outlier> run() && {
    try_spines();
    try_leaves();
    const std::size_t switches = found_.size();
    try_hosts();
    drop_redundant(switches);
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool is_bad(std::size_t index) const {
    return records[index].is_bad && (!only_failures_ || records[index].always_failed());
  }

  void try_spines() {
    const auto without_one_switch = [](runs_by_route routes) {
      std::erase_if(routes, [](const auto& entry) { return entry.first.apart.is_one_switch(); });
      return routes;
    };
    for (const spine& each : places.spines()) {
      const std::string name = each.name.empty() ? "the spine" : each.name;
      try_switch(kind::spine, name, each.ranks, without_one_switch(bad_routes(each.ranks)));
      if (places.rails() == 1) continue;
      for (const std::vector<rank>& ranks : places.by_rail(each.ranks)) {
        const std::string rail = fmt::format("rail {}", places.rail_of(ranks.front()));
        const runs_by_route routes = bad_routes(ranks);
        const bool spares_leaves = without_one_switch(routes).size() == routes.size();
        if (spares_leaves && places.leaves() > 1) {
          try_switch(kind::spine, fmt::format("{} of {}", rail, name), ranks, routes);
        } else if (each.ranks.size() == places.ranks()) {
          try_switch(kind::rail, rail, ranks, routes);
        }
      }
    }
  }

  void try_leaves() {
    if (places.leaves() == 1) return;
    const auto leaf_of = [&](rank each) { return places.leaf_of(each); };
    for (const std::vector<rank>& leaf : layout::group(places.all_ranks(), leaf_of)) {
      try_switch(kind::leaf, places.leaf_name(leaf.front()), leaf, bad_routes(leaf));
      if (places.rails() == 1) continue;
      for (const std::vector<rank>& ranks : places.by_rail(leaf))
        try_switch(kind::rail, places.switch_name(ranks.front()), ranks, bad_routes(ranks));
    }
  }

  /// The routes on which at least 9 in 10 of `ranks` are bad.
  [[nodiscard]] runs_by_route bad_routes(std::span<const rank> ranks) const {
    std::vector<bool> is_inside(places.ranks());
    for (const rank each : ranks) is_inside[each] = true;
    runs_by_route runs;
    std::map<route, score> ranks_on;
    for (const rank each : ranks) {
      std::map<route, score> own;
      for (const std::size_t index : runs_of_[each]) {
        const flow_record& one = records[index];
        if (one.apart.within_host()) continue;
        route taken{one.apart};
        if (!is_inside[one.pair.from] || !is_inside[one.pair.to])
          taken.goes =
              one.pair.from == each || symmetric ? route::way::outward : route::way::inward;
        own[taken].count(is_bad(index));
        if (taken.goes != route::way::inside || one.pair.from == each) runs[taken].push_back(index);
      }
      for (const auto& [taken, scored] : own) ranks_on[taken].count(scored.is_mostly_bad());
    }
    std::erase_if(runs, [&](const auto& entry) { return ranks_on[entry.first].bad_share() < 0.9; });
    return runs;
  }

  /// Whether a route's unexplained runs are mostly bad, and no one host is in all the bad runs.
  [[nodiscard]] bool needs_a_switch(const runs_by_route& routes) const {
    bool explains_more = false;
    std::vector<flow> bad;
    for (const auto& [taken, indices] : routes) {
      score unexplained;
      for (const std::size_t index : indices) {
        if (!is_explained_[index]) unexplained.count(is_bad(index));
        if (is_bad(index)) bad.push_back(records[index].pair);
      }
      explains_more = explains_more || unexplained.is_mostly_bad();
    }
    return explains_more && most_on_one_host(bad, places) < bad.size();
  }

  void try_switch(kind type, std::string name, std::span<const rank> ranks,
                  const runs_by_route& routes) {
    if (!needs_a_switch(routes)) return;
    outlier found{type, {ranks.begin(), ranks.end()}, {}, std::move(name), describe(type, routes)};
    for (const auto& [taken, indices] : routes) {
      for (const std::size_t index : indices) {
        is_explained_[index] = true;
        if (is_bad(index)) found.records.push_back(index);
      }
    }
    // A run between two NICs of a host goes through their switches too.
    std::set<std::size_t> local;
    for (const rank each : ranks) {
      for (const std::size_t index : runs_of_[each]) {
        const flow pair = records[index].pair;
        if (!places.same_host(pair) || places.same_switch(pair) || !is_bad(index)) continue;
        is_explained_[index] = true;
        local.insert(index);
      }
    }
    found.records.insert(found.records.end(), local.begin(), local.end());
    if (const flow first = records[found.records.front()].pair; type == kind::spine)
      found.ranks = {first.from, first.to};
    found_.push_back(std::move(found));
  }

  [[nodiscard]] std::string describe(kind type, const runs_by_route& routes) const {
    std::set<distance> distances;
    std::set<route::way> ways;
    for (const auto& [taken, indices] : routes) {
      distances.insert(taken.apart);
      ways.insert(taken.goes);
    }
    if (type == kind::spine) {
      std::vector<std::string> names;
      names.reserve(distances.size());
      for (const distance apart : distances) names.push_back(places.name_of(apart));
      return fmt::format("for the pairs that cross it ({})", fmt::join(names, "; "));
    }
    if (std::ranges::any_of(distances, &distance::is_one_switch)) return "on all its ports";
    if (symmetric || ways.size() > 1 || ways.contains(route::way::inside)) return "on its uplinks";
    return fmt::format("on its uplinks, when its ports are the {}",
                       ways.contains(route::way::outward) ? "clients" : "servers");
  }

  [[nodiscard]] bool is_in_role(rank one, flow pair, const rank_fault& roles) const {
    return symmetric || (pair.from == one ? roles.as_client : roles.as_server);
  }

  /// The roles in which the unexplained runs at the `chosen` distances are mostly bad.
  [[nodiscard]] rank_fault bad_roles(rank one, std::size_t least_runs, const auto& chosen) const {
    score as_client;
    score as_server;
    for (const std::size_t index : runs_of_[one]) {
      const flow_record& run = records[index];
      if (is_explained_[index] || !chosen(run.apart)) continue;
      if (symmetric || run.pair.from == one) as_client.count(is_bad(index));
      if (symmetric || run.pair.to == one) as_server.count(is_bad(index));
    }
    return {as_client.is_mostly_bad(least_runs), as_server.is_mostly_bad(least_runs)};
  }

  /// Judges a rank by its runs with other hosts, if any, since local runs cross no cable.
  [[nodiscard]] rank_fault fault_of(rank one) const {
    const bool is_local = std::ranges::all_of(
        runs_of_[one], [&](std::size_t index) { return records[index].apart.within_host(); });
    // One partner is enough if that is on the same port, since nothing else is between them.
    const bool only_loops_back =
        places.ports() > 1 && std::ranges::all_of(runs_of_[one], [&](std::size_t index) {
          return places.port_of(records[index].pair.from) == places.port_of(records[index].pair.to);
        });
    rank_fault fault = bad_roles(one, only_loops_back ? 1 : 2,
                                 [&](distance apart) { return is_local || !apart.within_host(); });
    if (fault.exists()) return fault;
    fault = bad_roles(one, 3, [](distance apart) { return apart.is_one_switch(); });
    fault.only_nearby = true;
    return fault;
  }

  /// Blames a host if all of its ranks are bad, or else a NIC if all ranks on that are.
  void try_hosts() {
    std::vector<rank_fault> faults;
    for (const rank each : places.all_ranks()) faults.push_back(fault_of(each));
    const auto is_faulty = [&](rank each) { return faults[each].exists(); };
    const auto host_of = [&](rank each) { return places.host_of(each); };
    const auto port_of = [&](rank each) { return places.port_of(each); };

    for (const std::vector<rank>& on_host : layout::group(places.all_ranks(), host_of)) {
      if (std::ranges::all_of(on_host, is_faulty)) {
        add_ranks(kind::host, on_host, faults);
        continue;
      }
      for (const std::vector<rank>& on_port : layout::group(on_host, port_of)) {
        if (std::ranges::all_of(on_port, is_faulty)) {
          add_ranks(kind::nic, on_port, faults);
          continue;
        }
        // The NIC works for another rank, so the fault is in this one's cores or memory.
        for (const rank each : on_port) {
          if (is_faulty(each)) add_ranks(kind::host, {each}, faults);
        }
      }
    }
  }

  void add_ranks(kind type, const std::vector<rank>& ranks, std::span<const rank_fault> faults) {
    rank_fault together{.only_nearby = true};
    std::set<std::size_t> bad;
    for (const rank each : ranks) {
      together.as_client |= faults[each].as_client;
      together.as_server |= faults[each].as_server;
      together.only_nearby &= faults[each].only_nearby;
      for (const std::size_t index : runs_of_[each]) {
        if (is_bad(index) && is_in_role(each, records[index].pair, faults[each])) bad.insert(index);
      }
    }
    const host& first = members[ranks.front()].identity;
    found_.push_back({type,
                      ranks,
                      {bad.begin(), bad.end()},
                      type == kind::nic ? port_name_of(first) : first.name,
                      together.text()});
  }

  /// With two leaves, every run over the spine has an end on a bad leaf. So the spine was blamed,
  /// and is cleared here. The first `switches` findings are the ones that can be dropped.
  void drop_redundant(std::size_t switches) {
    if (switches == 0) return;
    std::vector<std::uint32_t> explanations(records.size());
    for (const outlier& each : found_) {
      for (const std::size_t index : each.records) ++explanations[index];
    }
    for (outlier& each : std::span(found_).first(switches)) {
      const auto needs_it = [&](std::size_t index) {
        return explanations[index] == 1 && !records[index].apart.within_host();
      };
      if (std::ranges::any_of(each.records, needs_it)) continue;
      for (const std::size_t index : std::exchange(each.records, {})) --explanations[index];
    }
    std::erase_if(found_, [](const outlier& each) { return each.records.empty(); });
  }

  bool only_failures_;
  std::vector<record_indices> runs_of_;
  std::vector<bool> is_explained_;
  std::vector<outlier> found_;
};

/// One bad uplink or spine switch among several spoils only the runs that are routed over it.
std::optional<outlier> blame_some_routes(const evidence& given, const std::vector<bool>& settled) {
  constexpr std::size_t least_bad_runs = 8;
  score nearby;
  score crossing;
  outlier found{kind::spine, {}, {}, "the spine"};
  std::vector<flow> bad;
  for (std::size_t index = 0; index < given.records.size(); ++index) {
    const flow_record& one = given.records[index];
    if (settled[index] || one.apart.within_host()) continue;
    (one.apart.is_one_switch() ? nearby : crossing).count(one.is_bad);
    if (!one.is_bad || one.apart.is_one_switch()) continue;
    found.records.push_back(index);
    bad.push_back(one.pair);
  }
  const layout& places = given.places;
  if (bad.size() < least_bad_runs || 2 * most_on_one_host(bad, places) > bad.size())
    return std::nullopt;

  if (const std::optional<rank> shared = common_switch(places, bad)) {
    found.type = places.rails() == 1 ? kind::leaf : kind::rail;
    found.subject = places.switch_name(*shared);
    found.detail = fmt::format("in {} runs over its uplinks, and not in the others", bad.size());
    for (const std::vector<rank>& ranks : places.by_switch(places.all_ranks())) {
      if (std::ranges::binary_search(ranks, *shared)) found.ranks = ranks;
    }
    return found;
  }
  // If bad links fell anywhere, this many would be within one switch.
  const double expected_nearby = crossing.bad_share() * static_cast<double>(nearby.runs);
  if (expected_nearby < 3 || 10 * nearby.bad_share() > crossing.bad_share()) return std::nullopt;
  found.ranks = {bad.front().from, bad.front().to};
  found.detail = fmt::format("in {} of the {} runs that cross it", crossing.bad, crossing.runs);
  return found;
}

std::map<flow, outlier> blame_links(const evidence& given, const std::vector<bool>& settled) {
  std::map<flow, outlier> links;
  for (std::size_t index = 0; index < given.records.size(); ++index) {
    if (settled[index] || !given.records[index].is_bad) continue;
    const flow pair = given.records[index].pair;
    outlier& link = links[std::min(pair, pair.reversed())];
    if (link.records.empty()) link.ranks = {pair.from, pair.to};
    link.records.push_back(index);
    link.type = given.symmetric || link.records.size() > 1 ? kind::link : kind::direction;
  }
  return links;
}

}  // namespace

std::optional<rank> common_switch(const layout& places, std::span<const flow> flows) {
  std::vector<rank> shared;
  for (const rank end : {flows.front().from, flows.front().to}) {
    const auto has_an_end_there = [&](flow pair) {
      return places.same_switch({pair.from, end}) || places.same_switch({pair.to, end});
    };
    if (std::ranges::all_of(flows, has_an_end_there)) shared.push_back(end);
  }
  return shared.size() == 1 ? std::optional(shared.front()) : std::nullopt;
}

std::vector<outlier> assign_blame(std::span<const flow_record> records,
                                  std::span<const member> members, const layout& places,
                                  bool symmetric, const std::vector<bool>& is_known_bad) {
  const evidence given{records, members, places, symmetric};
  std::vector<bool> settled;
  settled.reserve(records.size());
  for (const flow_record& one : records)
    settled.push_back(is_known_bad[one.pair.from] || is_known_bad[one.pair.to]);

  std::vector<outlier> found;
  const auto accept = [&](outlier one) {
    for (const std::size_t index : one.records) settled[index] = true;
    found.push_back(std::move(one));
  };
  // Failures come first, so that a slow leaf does not hide a dead NIC on it.
  for (const bool only_failures : {true, false}) {
    const auto counts = [&](const flow_record& one) {
      return one.is_bad && (!only_failures || one.always_failed());
    };
    if (std::ranges::none_of(records, counts)) continue;
    for (outlier& one : part_search(given, settled, only_failures).run()) accept(std::move(one));
  }
  if (std::optional<outlier> one = blame_some_routes(given, settled)) accept(std::move(*one));
  for (auto& [pair, link] : blame_links(given, settled)) found.push_back(std::move(link));
  return found;
}

}  // namespace verbench::tools::mpi::fabric
