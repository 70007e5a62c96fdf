#pragma once
// Who talks to whom, and when.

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
  std::optional<std::uint32_t> sampled_rounds{};  ///< Of all-pairs.

  /// Throws `error` if the pattern does not suit so many ranks.
  void check() const;

  [[nodiscard]] std::uint32_t rounds() const;

  /// A round of all-pairs has each of its disjoint pairs in both directions, which are to take
  /// turns. The flows of any other pattern's round are to run at once.
  [[nodiscard]] std::vector<flow> round(std::uint32_t number) const;
};

/// Deals flows into turns, so that none shares a port with another, or lacks a core for either end.
class scheduler {
 public:
  scheduler(std::span<const member> members, std::uint32_t cores_per_end);

  /// Each turn lists places in `flows`.
  [[nodiscard]] std::vector<std::vector<std::size_t>> make_batches(
      std::span<const flow> flows) const;

  [[nodiscard]] bool same_host(flow pair) const { return host_of_[pair.from] == host_of_[pair.to]; }
  [[nodiscard]] std::uint32_t host_of(rank one) const { return host_of_[one]; }
  [[nodiscard]] std::size_t hosts() const { return ends_on_host_.size(); }

 private:
  std::vector<std::uint32_t> host_of_;
  std::vector<std::uint32_t> port_of_;
  std::vector<std::uint32_t> ends_on_host_;  ///< How many its cores suffice for.
};

}  // namespace verbench::tools::mpi::fabric
