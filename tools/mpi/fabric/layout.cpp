#include "mpi/fabric/layout.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

namespace verbench::tools::mpi::fabric {

layout::layout(std::span<const member> members, std::optional<switch_tree> tree,
               std::span<const listed_pair> listed)
    : tree_(std::move(tree)) {
  std::map<std::string, std::uint32_t> hosts;
  std::map<std::tuple<std::string, std::string, std::uint32_t>, std::uint32_t> ports;
  std::set<std::uint32_t> rails;
  const auto number_in = [](auto& numbers, const auto& key) {
    return numbers.try_emplace(key, static_cast<std::uint32_t>(numbers.size())).first->second;
  };
  for (const member& each : members) {
    const host& self = each.identity;
    rails.insert(each.rail);
    places_.push_back({number_in(hosts, self.name),
                       number_in(ports, std::tuple(self.name, self.device, self.device_port)),
                       each.rail, tree_ ? tree_->leaf_of_host.at(self.name) : 0});
  }
  hosts_ = static_cast<std::uint32_t>(hosts.size());
  ports_ = static_cast<std::uint32_t>(ports.size());
  rails_ = static_cast<std::uint32_t>(rails.size());

  std::map<std::string, std::uint32_t> names;
  for (const auto& [pair, name] : listed) {
    if (name.empty()) continue;
    const std::uint32_t number = name_of_pair_[pair] = number_in(names, name);
    if (number == distance_names_.size()) {
      distance_names_.push_back(name);
      named_distances_.emplace_back();
    }
    distance apart = cabled_distance(pair);
    if (!tree_ && !apart.within_host()) apart.switches = distance::unknown;
    apart.named = static_cast<std::uint8_t>(number + 1);
    named_distances_[number] = std::max(named_distances_[number], apart);
  }
}

std::string layout::leaf_name(rank one) const {
  return tree_ ? tree_->leaves[leaf_of(one)].name : "";
}

std::string layout::switch_name(rank one) const {
  if (leaves() == 1) return fmt::format("rail {}", rail_of(one));
  return rails_ == 1 ? leaf_name(one) : fmt::format("rail {} of {}", rail_of(one), leaf_name(one));
}

std::uint8_t layout::switches_between(std::uint32_t a, std::uint32_t b) const {
  if (a == b) return 1;
  std::uint32_t fewest = distance::unknown;
  const auto& steps_from_b = tree_->leaves[b].steps_to;
  for (const auto& [above, steps] : tree_->leaves[a].steps_to) {
    if (const auto shared = steps_from_b.find(above); shared != steps_from_b.end())
      fewest = std::min(fewest, steps + 1 + shared->second);
  }
  return static_cast<std::uint8_t>(fewest);
}

distance layout::cabled_distance(flow pair) const {
  if (same_host(pair)) return {};
  return {switches_between(leaf_of(pair.from), leaf_of(pair.to)),
          rail_of(pair.from) != rail_of(pair.to)};
}

distance layout::distance_of(flow pair) const {
  const auto [low, high] = std::minmax(pair.from, pair.to);
  const auto named = name_of_pair_.find({low, high});
  return named == name_of_pair_.end() ? cabled_distance(pair) : named_distances_[named->second];
}

std::string layout::name_of(distance apart) const {
  if (apart.named != 0) return distance_names_[apart.named - 1U];
  if (apart.within_host()) return "within a host";
  if (!tree_) {
    if (rails_ == 1) return "between hosts";
    return apart.crosses_rails ? "across rails" : "same rail";
  }
  std::string name = fmt::format("{} switches", apart.switches);
  if (apart.switches == 1) name = "same leaf";
  if (apart.switches == distance::unknown) name = "between leaves";
  return apart.crosses_rails ? name + ", across rails" : name;
}

std::vector<spine> layout::spines() const {
  std::vector<spine> found{{"", all_ranks()}};
  if (!tree_) return found;
  std::map<std::uint32_t, std::vector<std::uint32_t>> leaves_below;
  for (std::uint32_t leaf = 0; leaf < leaves(); ++leaf) {
    for (const auto& [above, steps] : tree_->leaves[leaf].steps_to) {
      if (steps != 0) leaves_below[above].push_back(leaf);
    }
  }
  // Switches above the same leaves share the traffic, so no pair tells one from another.
  std::map<std::vector<std::uint32_t>, std::vector<std::uint32_t>> switches_above;
  for (const auto& [above, below] : leaves_below) switches_above[below].push_back(above);
  const auto on_leaf = group(all_ranks(), [&](rank each) { return leaf_of(each); });
  for (const auto& [below, switches] : switches_above) {
    if (below.size() == 1) continue;
    spine& next = below.size() == leaves() ? found.front() : found.emplace_back();
    next.name = tree_->switch_names[switches.front()];
    if (switches.size() > 1) next.name += fmt::format(" and {} more", switches.size() - 1);
    if (below.size() == leaves()) continue;
    for (const std::uint32_t leaf : below)
      next.ranks.insert(next.ranks.end(), on_leaf[leaf].begin(), on_leaf[leaf].end());
  }
  std::ranges::sort(
      found, {}, [](const spine& each) { return std::pair(-std::ssize(each.ranks), each.name); });
  return found;
}

std::vector<rank> layout::all_ranks() const {
  std::vector<rank> all(places_.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<std::vector<rank>> layout::by_rail(std::span<const rank> ranks) const {
  return group(ranks, [&](rank each) { return rail_of(each); });
}

std::vector<std::vector<rank>> layout::by_switch(std::span<const rank> ranks) const {
  return group(ranks, [&](rank each) { return std::pair(leaf_of(each), rail_of(each)); });
}

}  // namespace verbench::tools::mpi::fabric
