#include "mpi/fabric/schedule.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::mpi::fabric {
namespace {

constexpr rank max_ranks = 65536;
constexpr std::uint64_t max_flows = 4'200'000;
/// Each run at once costs a rank two threads and a few descriptors.
constexpr rank max_runs_at_once = 128;

std::uint32_t rounds_for_all_pairs(rank ranks) { return ranks % 2 == 0 ? ranks - 1 : ranks; }

/// The circle method: all seats but one lie on a circle and pair off across a turning axis. The
/// seat on the axis meets the spare one, or rests if there is none.
std::vector<flow> disjoint_pairs(rank ranks, std::uint32_t axis) {
  const rank seats = rounds_for_all_pairs(ranks);
  std::vector<flow> pairs;
  if (seats != ranks) pairs.push_back({axis, seats});
  for (rank distance = 1; distance <= seats / 2; ++distance) {
    const rank ahead = (axis + distance) % seats;
    const rank behind = (axis + seats - distance) % seats;
    pairs.push_back({std::min(ahead, behind), std::max(ahead, behind)});
  }
  return pairs;
}

}  // namespace

void timetable::check() const {
  const auto need = [&](bool holds, const std::string& what, const std::string& remedy) {
    if (holds) return;
    throw_usage(fmt::format("--pattern {} needs {}, and has {}", name(shape), what, ranks), remedy);
  };
  const std::string other_number = "start it with another -np";
  need(ranks >= 2, "at least 2 ranks", "start it with mpirun or srun");
  need(ranks <= max_ranks, fmt::format("at most {} ranks", max_ranks), other_number);
  need(shape != pattern::pairs || ranks % 2 == 0, "an even number of ranks", other_number);
  if (shape == pattern::incast || shape == pattern::all_to_all) {
    const rank most = 1 + (max_runs_at_once / (shape == pattern::incast ? 1 : 2));
    need(ranks <= most, fmt::format("at most {} ranks", most), other_number);
  }
  if (std::uint64_t{rounds()} * ranks > max_flows) {
    throw_usage(fmt::format("{} rounds of {} ranks are over the limit of {} runs", rounds(), ranks,
                            max_flows),
                fmt::format("sample them with --rounds {} or fewer", max_flows / ranks));
  }
}

std::uint32_t timetable::rounds() const {
  if (shape == pattern::pairs) return symmetric ? 1 : 2;
  if (shape != pattern::all_pairs) return 1;
  const std::uint32_t all = rounds_for_all_pairs(ranks);
  return std::min(sampled_rounds.value_or(all), all);
}

std::vector<flow> timetable::round(std::uint32_t number) const {
  std::vector<flow> flows;
  switch (shape) {
    case pattern::all_pairs:
      // Samples are spread evenly, so that each rank meets both near and far ones.
      flows =
          disjoint_pairs(ranks, static_cast<std::uint32_t>(std::uint64_t{number} *
                                                           rounds_for_all_pairs(ranks) / rounds()));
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

turn_dealer::turn_dealer(std::span<const member> members, std::uint32_t cores_per_end) {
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

std::vector<std::vector<std::size_t>> turn_dealer::deal(std::span<const flow> flows) const {
  struct load {
    std::vector<bool> port_is_taken;
    std::vector<std::uint16_t> ends_on_host;
  };
  std::vector<load> loads;
  std::vector<std::vector<std::size_t>> turns;
  const auto fits = [&](const load& taken, rank end, std::uint32_t ends) {
    const std::uint32_t running = taken.ends_on_host[host_of_[end]];
    return !taken.port_is_taken[port_of_[end]] &&
           (running == 0 || running + ends <= ends_on_host_[host_of_[end]]);
  };
  // Turns only fill up, so one that had no room for a rank never has.
  std::vector<std::size_t> first_with_room(host_of_.size());
  for (std::size_t place = 0; place < flows.size(); ++place) {
    const auto [from, to] = flows[place];
    for (const rank end : {from, to}) {
      std::size_t& first = first_with_room[end];
      while (first < loads.size() && !fits(loads[first], end, 1)) ++first;
    }
    const std::uint32_t ends = same_host(flows[place]) ? 2 : 1;
    std::size_t turn = std::max(first_with_room[from], first_with_room[to]);
    while (turn < loads.size() && !(fits(loads[turn], from, ends) && fits(loads[turn], to, ends)))
      ++turn;
    if (turn == loads.size()) {
      loads.push_back({std::vector<bool>(port_of_.size()), std::vector<std::uint16_t>(hosts())});
      turns.emplace_back();
    }
    for (const rank end : {from, to}) {
      loads[turn].port_is_taken[port_of_[end]] = true;
      ++loads[turn].ends_on_host[host_of_[end]];
    }
    turns[turn].push_back(place);
  }
  return turns;
}

}  // namespace verbench::tools::mpi::fabric
