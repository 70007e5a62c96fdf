#pragma once
// A rail-optimised cluster that exists only as a function from runs to figures.

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/output.hpp"

namespace rails_tests {

namespace fabric = verbench::tools::mpi::fabric;
using fabric::flow;
using fabric::pattern;
using fabric::rank;
using strings = std::vector<std::string>;

/// How a switch chooses an uplink: anew for each run, by the two ports, or the least loaded.
enum class routing : std::uint8_t { ecmp, fixed, adaptive };

/// By default 1,024 ranks: 4 leaves of 32 hosts, with 8 rails. A good pair has 400 Gb/s. Its
/// latency is 2 us over one switch and 2.9 us over three, and a rail's PCIe path adds up to 4%.
struct cluster {
  rank leaves = 4;
  rank hosts_per_leaf = 32;
  rank rails = 8;
  bool joins_rails = true;
  bool has_topology = true;
  bool is_latency = false;
  fabric::pattern pattern = pattern::rails;
  std::optional<std::uint32_t> rounds = 6;
  std::uint16_t labels = 0;
  std::string pairs{};  ///< The text of a pairs file.
  unsigned seed = 1;
  rank uplinks = 0;  ///< Of each switch, at a port's rate. With 0, no run slows another.
  routing routes = routing::ecmp;
  bool has_blocks = false;  ///< The topology's leaves are blocks.
  std::optional<double> bytes_in_flight{};
  /// What is left of a run's speed. 0 makes it fail. `load` is the number of concurrent runs.
  std::function<double(flow, std::size_t load)> share = [](flow, std::size_t) { return 1; };
  /// The port whose cable a rank has.
  std::function<rank(rank)> cable_of = [](rank one) { return one; };

  [[nodiscard]] rank ranks() const { return leaves * hosts_per_leaf * rails; }
  [[nodiscard]] rank host_of(rank one) const { return one / rails; }
  [[nodiscard]] rank rail_of(rank one) const { return one % rails; }
  [[nodiscard]] rank leaf_of(rank one) const { return host_of(one) / hosts_per_leaf; }
  [[nodiscard]] bool crosses_spine(flow pair) const {
    const rank from = cable_of(pair.from);
    const rank to = cable_of(pair.to);
    return leaf_of(from) != leaf_of(to) || rail_of(from) != rail_of(to);
  }

  /// Adds a fault for the runs that `is_bad`.
  void slow_runs(const std::function<bool(flow)>& is_bad, double left = 0.4) {
    share = [=, before = share](flow pair, std::size_t load) {
      return before(pair, load) * (is_bad(pair) ? left : 1);
    };
  }
  /// Adds a fault for the runs with an end that `is_bad`.
  void slow_ranks(const std::function<bool(rank)>& is_bad, double left = 0.4) {
    slow_runs([=](flow pair) { return is_bad(pair.from) || is_bad(pair.to); }, left);
  }

  [[nodiscard]] std::vector<fabric::member> members() const {
    std::vector<fabric::member> all(ranks());
    for (rank each = 0; each < ranks(); ++each) {
      all[each].identity.name = fmt::format("gpu{:03}", host_of(each) + 1);
      all[each].identity.device = fmt::format("mlx5_{}", rail_of(each));
      all[each].identity.device_port = 1;
      all[each].identity.ethernet = true;
      all[each].cores = {2 * rail_of(each), (2 * rail_of(each)) + 1};
      all[each].rail = rail_of(each);
    }
    return all;
  }

  [[nodiscard]] std::string topology_conf() const {
    std::string text =
        has_blocks ? "" : fmt::format("SwitchName=core Switches=leaf[1-{}]\n", leaves);
    for (rank leaf = 0; leaf < leaves; ++leaf) {
      text += fmt::format("{}Name=leaf{} Nodes=gpu[{:03}-{:03}]\n", has_blocks ? "Block" : "Switch",
                          leaf + 1, (leaf * hosts_per_leaf) + 1, (leaf + 1) * hosts_per_leaf);
    }
    return text;
  }

  /// What each of these concurrent runs keeps of its rate. A run takes a link up to one spine
  /// switch and that switch's link down, and gets an equal part of the busier one.
  [[nodiscard]] std::vector<double> link_shares(std::span<const flow> flows,
                                                std::mt19937& random) const {
    std::vector<double> shares(flows.size(), 1);
    if (uplinks == 0) return shares;
    using link = std::array<rank, 4>;  // Down or up, leaf, rail, spine switch.
    std::map<link, double> load;
    std::map<std::size_t, std::pair<link, link>> taken;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      const flow pair = flows[i];
      if (!crosses_spine(pair) || pair.pings != 0) continue;
      const auto hash =
          routes == routing::fixed ? std::mt19937((pair.from * ranks()) + pair.to)() : random();
      auto spine = static_cast<rank>(hash % uplinks);
      if (routes == routing::adaptive) spine = 0;
      const link up{1, leaf_of(pair.from), rail_of(pair.from), spine};
      const link down{0, leaf_of(pair.to), rail_of(pair.to), spine};
      for (const link& each : {up, down})
        load[each] += routes == routing::adaptive ? 1.0 / uplinks : 1;
      taken[i] = {up, down};
    }
    for (const auto& [i, links] : taken)
      shares[i] = 1 / std::max({1.0, load[links.first], load[links.second]});
    return shares;
  }

  /// Every figure is off by up to 3%, and one in 25 is disturbed and loses half.
  [[nodiscard]] fabric::run_result run(flow pair, std::size_t load, std::mt19937& random) const {
    const bool reaches = joins_rails || rail_of(cable_of(pair.from)) == rail_of(cable_of(pair.to));
    const double noise =
        (0.97 + (static_cast<double>(random() % 61) / 1000)) * (random() % 25 == 0 ? 0.5 : 1);
    const double left = reaches ? share(pair, load) : 0;
    if (left == 0) return {{}, "status 12", 1};
    if (!is_latency && pair.pings == 0) return {{400 * left * noise}, "", 0};
    const double pcie = 1 + (0.01 * ((rail_of(pair.from) % 3) + (rail_of(pair.to) % 3)));
    return {{(crosses_spine(pair) ? 2.9 : 2) * pcie / (is_latency ? left : 1) / noise}, "", 0};
  }
};

struct scan {
  explicit scan(const cluster& made) : members(made.members()), places(members) {
    args.test = "made up";
    args.command = {"ib_write_bw", "-s", "1 M"};
    args.schedule = {made.pattern, made.ranks(), made.is_latency, made.rounds};
    args.metric = {made.is_latency, made.is_latency};
    if (made.bytes_in_flight) args.metric.bytes_in_flight = *made.bytes_in_flight;
    args.labels = made.labels;
    args.benchmark.output.look.unit = verbench::report::bandwidth_unit::gigabits;
    std::vector<fabric::listed_pair> listed;
    if (!made.pairs.empty()) listed = fabric::pairs_file({"pairs", made.pairs}).pairs_of(members);
    for (const fabric::listed_pair& each : listed) args.schedule.listed.push_back(each.pair);
    std::optional<fabric::switch_tree> tree;
    if (made.has_topology)
      tree = fabric::topology({"conf", made.topology_conf()}).tree_of(fabric::host_names(members));
    places = fabric::layout(members, tree, listed);

    std::mt19937 random(made.seed);
    const auto measure = [&](std::span<const flow> flows) {
      ++steps;
      std::vector<fabric::run_result> results;
      const std::vector<double> shares = made.link_shares(flows, random);
      for (std::size_t i = 0; i < flows.size(); ++i) {
        results.push_back(made.run(flows[i], flows.size(), random));
        for (double& value : results.back().values) value *= made.is_latency ? 1 : shares[i];
      }
      return results;
    };
    found = scan_fabric({args.schedule, args.metric, 1, measure, made.labels}, members, places);
  }

  [[nodiscard]] fabric::scan_output output() const {
    return {args, members, places, found, {}, "no MPI"};
  }
  [[nodiscard]] std::string text() const { return output().text(); }
  [[nodiscard]] int exit_code() const {
    const std::optional<verbench::error> problem = output().verdict();
    return problem ? static_cast<int>(problem->kind()) : 0;
  }
  /// Such as "nic: gpu010 mlx5_5 port 1; spine: core".
  [[nodiscard]] std::string blamed() const {
    std::string text;
    for (const fabric::outlier& one : found.outliers) {
      text += fmt::format(
          "{}{}: {}", text.empty() ? "" : "; ", verbench::tools::results::info_of(one.type).key,
          one.subject.empty() ? fmt::format("{} {}", one.ranks[0], one.ranks[1]) : one.subject);
    }
    return text;
  }

  std::vector<fabric::member> members;
  fabric::layout places;
  fabric::arguments args;
  fabric::findings found;
  std::size_t steps = 0;
};

/// For `cable_of`.
inline std::function<rank(rank)> swapping(rank one, rank other) {
  return [=](rank each) {
    if (each == one) return other;
    return each == other ? one : each;
  };
}

}  // namespace rails_tests
