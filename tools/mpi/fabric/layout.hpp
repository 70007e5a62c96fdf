#pragma once
// Where each rank is: its host, port, rail and leaf, and how far it is from another rank.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mpi/fabric/cluster.hpp"
#include "mpi/fabric/pairs_file.hpp"
#include "mpi/fabric/topology.hpp"

namespace verbench::tools::mpi::fabric {

/// How far apart two ranks are. Only pairs at the same distance can have the same latency.
struct distance {
  /// Between leaves that the topology does not join, or at a named distance without a topology.
  static constexpr std::uint8_t unknown = 255;

  /// On the shortest path, with all rails of a leaf as one switch. 0 within a host, and 1 between
  /// any two hosts if there is no topology.
  std::uint8_t switches = 0;
  bool crosses_rails = false;
  /// From 1, a distance that the pairs file names. The rest is then that of its farthest pair.
  std::uint8_t named = 0;

  [[nodiscard]] bool within_host() const { return switches == 0; }
  [[nodiscard]] bool is_one_switch() const { return switches == 1 && !crosses_rails; }
  friend auto operator<=>(const distance&, const distance&) = default;
};

/// A switch above the leaves, or several that are above the same leaves.
struct spine {
  std::string name;  ///< Empty if the topology has no switch above all these ranks.
  std::vector<rank> ranks;
};

class layout {
 public:
  /// Without a tree, all hosts are on one leaf that has no name.
  explicit layout(std::span<const member> members, std::optional<switch_tree> tree = {},
                  std::span<const listed_pair> listed = {});

  [[nodiscard]] rank ranks() const { return static_cast<rank>(places_.size()); }
  [[nodiscard]] std::uint32_t hosts() const { return hosts_; }
  [[nodiscard]] std::uint32_t ports() const { return ports_; }
  [[nodiscard]] std::uint32_t rails() const { return rails_; }
  [[nodiscard]] std::size_t leaves() const { return tree_ ? tree_->leaves.size() : 1; }
  [[nodiscard]] bool has_topology() const { return tree_.has_value(); }
  [[nodiscard]] bool leaves_are_blocks() const { return tree_ && tree_->has_blocks; }

  [[nodiscard]] std::uint32_t host_of(rank one) const { return places_[one].host; }
  [[nodiscard]] std::uint32_t port_of(rank one) const { return places_[one].port; }
  [[nodiscard]] std::uint32_t rail_of(rank one) const { return places_[one].rail; }
  [[nodiscard]] std::uint32_t leaf_of(rank one) const { return places_[one].leaf; }
  [[nodiscard]] bool same_host(flow pair) const { return host_of(pair.from) == host_of(pair.to); }
  [[nodiscard]] bool same_switch(flow pair) const {
    return leaf_of(pair.from) == leaf_of(pair.to) && rail_of(pair.from) == rail_of(pair.to);
  }
  /// Empty without a topology.
  [[nodiscard]] std::string leaf_name(rank one) const;
  /// Such as "rail 3 of leaf2". It leaves out whichever of the two the job has only one of.
  [[nodiscard]] std::string switch_name(rank one) const;

  [[nodiscard]] distance distance_of(flow pair) const;
  [[nodiscard]] std::string name_of(distance apart) const;

  /// The first has all ranks, and the others follow by size.
  [[nodiscard]] std::vector<spine> spines() const;

  /// Splits `ranks` into groups with the same `key(rank)`, in the order of the keys.
  static std::vector<std::vector<rank>> group(std::span<const rank> ranks, const auto& key) {
    std::map<decltype(key(rank{})), std::vector<rank>> by_key;
    for (const rank each : ranks) by_key[key(each)].push_back(each);
    std::vector<std::vector<rank>> groups;
    groups.reserve(by_key.size());
    for (auto& [shared, members] : by_key) groups.push_back(std::move(members));
    return groups;
  }
  [[nodiscard]] std::vector<rank> all_ranks() const;
  [[nodiscard]] std::vector<std::vector<rank>> by_rail(std::span<const rank> ranks) const;
  /// By the rails of each leaf.
  [[nodiscard]] std::vector<std::vector<rank>> by_switch(std::span<const rank> ranks) const;

 private:
  struct place {
    std::uint32_t host = 0;
    std::uint32_t port = 0;  ///< Numbered across all hosts.
    std::uint32_t rail = 0;
    std::uint32_t leaf = 0;
  };

  [[nodiscard]] std::uint8_t switches_between(std::uint32_t a, std::uint32_t b) const;
  [[nodiscard]] distance cabled_distance(flow pair) const;

  std::vector<place> places_;
  std::uint32_t hosts_ = 0;
  std::uint32_t ports_ = 0;
  std::uint32_t rails_ = 0;
  std::optional<switch_tree> tree_;
  std::vector<std::string> distance_names_;
  std::vector<distance> named_distances_;       ///< In the same order.
  std::map<flow, std::uint32_t> name_of_pair_;  ///< An index into both.
};

}  // namespace verbench::tools::mpi::fabric
