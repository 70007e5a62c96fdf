#pragma once
// Which ranks run against each other, and in what order.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

enum class pattern : std::uint8_t { pairs, all_pairs, ring, incast, all_to_all };

constexpr std::string_view name(pattern pattern) {
  constexpr auto names =
      std::to_array<std::string_view>({"pairs", "all-pairs", "ring", "incast", "all-to-all"});
  return names.at(static_cast<std::size_t>(pattern));
}

inline constexpr rank max_ranks = 65536;
constexpr std::uint64_t max_flows = 4'200'000;
/// Each concurrent run costs a rank two threads and a few file descriptors.
constexpr rank max_runs_at_once = 128;

inline std::uint32_t rounds_for_all_pairs(rank ranks) { return ranks % 2 == 0 ? ranks - 1 : ranks; }

/// One round of a round-robin tournament, by the circle method. Ranks stand on a circle of odd
/// size, and pair up across the axis. With an even count, the rank on the axis meets the last rank.
inline std::vector<flow> disjoint_pairs(rank ranks, std::uint32_t axis) {
  const rank circle_size = rounds_for_all_pairs(ranks);
  std::vector<flow> pairs;
  if (circle_size != ranks) pairs.push_back({axis, circle_size});
  for (rank distance = 1; distance <= circle_size / 2; ++distance) {
    const rank ahead = (axis + distance) % circle_size;
    const rank behind = (axis + circle_size - distance) % circle_size;
    pairs.push_back({std::min(ahead, behind), std::max(ahead, behind)});
  }
  return pairs;
}

struct schedule {
  fabric::pattern pattern = pattern::all_pairs;
  rank ranks = 0;
  bool symmetric = false;
  std::optional<std::uint32_t> sampled_rounds{};  ///< --rounds, for all-pairs only.

  /// Throws `error` if the pattern cannot run with this number of ranks.
  void check() const {
    const auto need = [&](bool holds, const std::string& what, const std::string& remedy) {
      if (holds) return;
      throw_usage(fmt::format("--pattern {} needs {}, and has {}", name(pattern), what, ranks),
                  remedy);
    };
    const std::string other_number = "start it with another -np";
    need(ranks >= 2, "at least 2 ranks", "start it with mpirun or srun");
    need(ranks <= max_ranks, fmt::format("at most {} ranks", max_ranks), other_number);
    need(pattern != pattern::pairs || ranks % 2 == 0, "an even number of ranks", other_number);
    if (pattern == pattern::incast || pattern == pattern::all_to_all) {
      const rank limit = 1 + (max_runs_at_once / (pattern == pattern::incast ? 1 : 2));
      need(ranks <= limit, fmt::format("at most {} ranks", limit), other_number);
    }
    if (std::uint64_t{rounds()} * ranks > max_flows) {
      throw_usage(fmt::format("{} rounds of {} ranks are over the limit of {} runs", rounds(),
                              ranks, max_flows),
                  fmt::format("sample them with --rounds {} or fewer", max_flows / ranks));
    }
  }

  [[nodiscard]] std::uint32_t rounds() const {
    if (pattern == pattern::pairs) return symmetric ? 1 : 2;
    if (pattern != pattern::all_pairs) return 1;
    const std::uint32_t all = rounds_for_all_pairs(ranks);
    return std::min(sampled_rounds.value_or(all), all);
  }

  /// For all-pairs, a round lists disjoint pairs in both directions, to be split by `scheduler`.
  /// For the other patterns, all flows of a round run concurrently.
  [[nodiscard]] std::vector<flow> round(std::uint32_t number) const {
    std::vector<flow> flows;
    switch (pattern) {
      case pattern::all_pairs:
        // Sampled rounds are spread evenly, so that each rank meets both near and far ranks.
        flows = disjoint_pairs(
            ranks, static_cast<std::uint32_t>(std::uint64_t{number} * rounds_for_all_pairs(ranks) /
                                              rounds()));
        for (std::size_t i = 0, pairs = symmetric ? 0 : flows.size(); i < pairs; ++i)
          flows.push_back(flows[i].reversed());
        break;
      case pattern::pairs:
        for (rank low = 0; low < ranks / 2; ++low) {
          const flow upward{low, low + (ranks / 2)};
          flows.push_back(number == 0 ? upward : upward.reversed());
        }
        break;
      case pattern::ring:
        for (rank from = 0; from < (symmetric && ranks == 2 ? 1 : ranks); ++from)
          flows.push_back({from, (from + 1) % ranks});
        break;
      case pattern::incast:
        for (rank from = 1; from < ranks; ++from) flows.push_back({from, 0});
        break;
      case pattern::all_to_all:
        for (rank pair = 0; pair < ranks * ranks; ++pair)
          flows.push_back({pair / ranks, pair % ranks});
        std::erase_if(flows, [&](flow each) {
          return each.from == each.to || (symmetric && each.from > each.to);
        });
        break;
    }
    return flows;
  }
};

/// Splits flows into batches in which no two flows share a port, and each end has its own cores.
class scheduler {
 public:
  scheduler(std::span<const member> members, std::uint32_t cores_per_end) {
    std::map<std::string, std::uint32_t> hosts;
    std::map<std::tuple<std::string, std::string, std::uint32_t>, std::uint32_t> ports;
    std::vector<std::set<std::uint32_t>> cores;
    const auto number_in = [](auto& numbers, const auto& key) {
      return numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size())).first->second;
    };
    for (const member& each : members) {
      const host& self = each.identity;
      host_of_.push_back(number_in(hosts, self.name));
      port_of_.push_back(number_in(ports, std::tuple(self.name, self.device, self.device_port)));
      cores.resize(hosts.size());
      cores[host_of_.back()].insert(each.cores.begin(), each.cores.end());
    }
    for (const std::set<std::uint32_t>& usable : cores)
      ends_on_host_.push_back(static_cast<std::uint32_t>(usable.size()) / cores_per_end);
  }

  /// Each batch is a list of indices into `flows`.
  [[nodiscard]] std::vector<std::vector<std::size_t>> make_batches(
      std::span<const flow> flows) const {
    struct load {
      std::vector<bool> port_is_taken;
      std::vector<std::uint16_t> ends_on_host;
    };
    std::vector<load> loads;
    std::vector<std::vector<std::size_t>> batches;
    const auto fits = [&](const load& used, rank end, std::uint32_t ends) {
      const std::uint32_t running = used.ends_on_host[host_of_[end]];
      return !used.port_is_taken[port_of_[end]] &&
             (running == 0 || running + ends <= ends_on_host_[host_of_[end]]);
    };
    // Batches only fill up, so the search for a rank can resume where it last stopped.
    std::vector<std::size_t> first_with_room(host_of_.size());
    for (std::size_t index = 0; index < flows.size(); ++index) {
      const auto [from, to] = flows[index];
      for (const rank end : {from, to}) {
        std::size_t& first = first_with_room[end];
        while (first < loads.size() && !fits(loads[first], end, 1)) ++first;
      }
      const std::uint32_t ends = same_host(flows[index]) ? 2 : 1;
      std::size_t batch = std::max(first_with_room[from], first_with_room[to]);
      while (batch < loads.size() &&
             !(fits(loads[batch], from, ends) && fits(loads[batch], to, ends)))
        ++batch;
      if (batch == loads.size()) {
        loads.push_back({std::vector<bool>(port_of_.size()), std::vector<std::uint16_t>(hosts())});
        batches.emplace_back();
      }
      for (const rank end : {from, to}) {
        loads[batch].port_is_taken[port_of_[end]] = true;
        ++loads[batch].ends_on_host[host_of_[end]];
      }
      batches[batch].push_back(index);
    }
    return batches;
  }

  [[nodiscard]] bool same_host(flow pair) const { return host_of_[pair.from] == host_of_[pair.to]; }
  [[nodiscard]] std::uint32_t host_of(rank one) const { return host_of_[one]; }
  [[nodiscard]] std::size_t hosts() const { return ends_on_host_.size(); }

 private:
  std::vector<std::uint32_t> host_of_;
  std::vector<std::uint32_t> port_of_;
  std::vector<std::uint32_t> ends_on_host_;  ///< How many flow ends each host has cores for.
};

}  // namespace verbench::tools::mpi::fabric
