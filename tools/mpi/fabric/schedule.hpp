#pragma once
// Which ranks run against each other, and in what order.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

enum class pattern : std::uint8_t { pairs, all_pairs, ring, incast, all_to_all };

constexpr std::string_view name(pattern pattern) {
  constexpr auto names =
      std::to_array<std::string_view>({"pairs", "all-pairs", "ring", "incast", "all-to-all"});
  return names.at(static_cast<std::size_t>(pattern));
}

struct schedule {
  fabric::pattern pattern = pattern::all_pairs;
  rank ranks = 0;
  bool symmetric = false;
  std::optional<std::uint32_t> sampled_rounds{};  ///< --rounds, for all-pairs only.

  /// Throws `error` if the pattern cannot run with this number of ranks.
  void check() const;

  [[nodiscard]] std::uint32_t rounds() const;

  /// For all-pairs, a round lists disjoint pairs in both directions, to be split by `scheduler`.
  /// For the other patterns, all flows of a round run concurrently.
  [[nodiscard]] std::vector<flow> round(std::uint32_t number) const;
};

/// Splits flows into batches in which no two flows share a port, and each end has its own cores.
class scheduler {
 public:
  scheduler(std::span<const member> members, std::uint32_t cores_per_end);

  /// Each batch is a list of indices into `flows`.
  [[nodiscard]] std::vector<std::vector<std::size_t>> make_batches(
      std::span<const flow> flows) const;

  [[nodiscard]] bool same_host(flow pair) const { return host_of_[pair.from] == host_of_[pair.to]; }
  [[nodiscard]] std::uint32_t host_of(rank one) const { return host_of_[one]; }
  [[nodiscard]] std::size_t hosts() const { return ends_on_host_.size(); }

 private:
  std::vector<std::uint32_t> host_of_;
  std::vector<std::uint32_t> port_of_;
  std::vector<std::uint32_t> ends_on_host_;  ///< How many flow ends each host has cores for.
};

}  // namespace verbench::tools::mpi::fabric
