#pragma once
// Which ranks run against each other, and in what order.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

enum class pattern : std::uint8_t { pairs, all_pairs, ring, incast, all_to_all, rails, listed };

constexpr std::string_view name(pattern pattern) {
  constexpr auto names = std::to_array<std::string_view>(
      {"pairs", "all-pairs", "ring", "incast", "all-to-all", "rails", "listed"});
  return names.at(static_cast<std::size_t>(pattern));
}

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
  std::optional<std::uint32_t> sampled_rounds{};  ///< --rounds, for a tournament only.
  /// The pattern runs within each of these. If empty, all ranks are one group.
  std::vector<std::vector<rank>> groups{};
  std::vector<flow> listed{};  ///< From --pairs, in one direction each.

  [[nodiscard]] bool is_tournament() const {
    return pattern == pattern::all_pairs || pattern == pattern::rails;
  }
  /// Whether runs are meant to compete with each other.
  [[nodiscard]] bool is_concurrent() const {
    return pattern != pattern::all_pairs && pattern != pattern::listed;
  }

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
    const bool awaits_rails = pattern == pattern::rails && groups.empty();
    if (!awaits_rails && std::uint64_t{rounds()} * ranks > max_flows) {
      throw_usage(fmt::format("{} rounds of {} ranks are over the limit of {} runs", rounds(),
                              ranks, max_flows),
                  fmt::format("sample them with --rounds {} or fewer", max_flows / ranks));
    }
  }

  [[nodiscard]] std::uint32_t rounds() const {
    if (pattern == pattern::pairs) return symmetric ? 1 : 2;
    if (!is_tournament()) return 1;
    std::uint32_t most = groups.empty() ? rounds_among(ranks) : 0;
    for (const std::vector<rank>& group : groups)
      most = std::max(most, rounds_among(static_cast<rank>(group.size())));
    return most;
  }

  /// A round of a tournament or of --pairs has both directions, and is to be split into batches.
  /// For the other patterns, all flows of a round run concurrently.
  [[nodiscard]] std::vector<flow> round(std::uint32_t number) const {
    if (pattern == pattern::listed) return in_both_directions(listed);
    std::vector<flow> flows;
    for (const std::vector<rank>& group : all_groups()) {
      for (const flow pair : round_among(static_cast<rank>(group.size()), number))
        flows.push_back({group[pair.from], group[pair.to]});
    }
    return is_tournament() ? in_both_directions(flows) : flows;
  }

  [[nodiscard]] std::vector<std::vector<rank>> all_groups() const {
    if (!groups.empty()) return groups;
    std::vector<rank> all(ranks);
    std::iota(all.begin(), all.end(), 0);
    return {all};
  }

  /// Adds the reverse of each flow, unless one run measures both directions.
  [[nodiscard]] std::vector<flow> in_both_directions(std::vector<flow> flows) const {
    for (std::size_t i = 0, pairs = symmetric ? 0 : flows.size(); i < pairs; ++i)
      flows.push_back(flows[i].reversed());
    return flows;
  }

 private:
  [[nodiscard]] std::uint32_t rounds_among(rank players) const {
    const std::uint32_t all = rounds_for_all_pairs(players);
    return std::min(sampled_rounds.value_or(all), all);
  }

  /// Sampled rounds are spread evenly, so that each rank meets both near and far ranks.
  [[nodiscard]] std::vector<flow> pairs_among(rank players, std::uint64_t number) const {
    if (number >= rounds_among(players)) return {};
    // Partners add up to twice the axis, so that sum is what is spread. Halving is modulo the size.
    const std::uint64_t circle_size = rounds_for_all_pairs(players);
    const std::uint64_t sum = number * circle_size / rounds_among(players);
    return disjoint_pairs(players, static_cast<std::uint32_t>((sum + (sum % 2 * circle_size)) / 2));
  }

  /// The flows are between places in a group of `players`.
  [[nodiscard]] std::vector<flow> round_among(rank players, std::uint32_t number) const {
    std::vector<flow> flows;
    switch (pattern) {
      case pattern::all_pairs:
      case pattern::rails: return pairs_among(players, number);
      case pattern::listed: break;
      case pattern::pairs:
        for (rank low = 0; low < players / 2; ++low) {
          const flow upward{low, low + (players / 2)};
          flows.push_back(number == 0 ? upward : upward.reversed());
        }
        break;
      case pattern::ring:
        for (rank from = 0; from < (symmetric && players == 2 ? 1 : players); ++from)
          flows.push_back({from, (from + 1) % players});
        break;
      case pattern::incast:
        for (rank from = 1; from < players; ++from) flows.push_back({from, 0});
        break;
      case pattern::all_to_all:
        for (rank pair = 0; pair < players * players; ++pair)
          flows.push_back({pair / players, pair % players});
        std::erase_if(flows, [&](flow each) { return symmetric && each.from > each.to; });
        break;
    }
    std::erase_if(flows, [](flow each) { return each.from == each.to; });
    return flows;
  }
};

}  // namespace verbench::tools::mpi::fabric
