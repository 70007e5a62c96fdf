#pragma once

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <ranges>
#include <set>
#include <span>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::benchmarks {

inline int distance_in_grid(int one, int other, std::span<const int> sides) {
  int furthest = 0;
  for (const int side : std::views::reverse(sides)) {
    const int apart = std::abs((one % side) - (other % side));
    furthest = std::max(furthest, std::min(apart, side - apart));
    one /= side;
    other /= side;
  }
  return furthest;
}

/// Both lists are sorted, without duplicates.
struct neighbours {
  std::vector<int> sources;
  std::vector<int> destinations;
};

/// The other ranks within `radius` along every side of a periodic grid.
inline neighbours neighbours_in_grid(int rank, std::span<const int> sides, int radius) {
  const int ranks = std::accumulate(sides.begin(), sides.end(), 1, std::multiplies{});
  std::vector<int> adjacent;
  for (int other = 0; other < ranks; ++other) {
    if (other != rank && distance_in_grid(rank, other, sides) <= radius) adjacent.push_back(other);
  }
  return {adjacent, adjacent};
}

inline neighbours neighbours_in_graph(int rank, const neighbourhood& graph) {
  std::set<int> sources;
  std::set<int> destinations;
  for (const auto& [source, destination] : graph.edges) {
    if (destination == rank) sources.insert(source);
    if (source == rank) destinations.insert(destination);
  }
  return {{sources.begin(), sources.end()}, {destinations.begin(), destinations.end()}};
}

}  // namespace verbench::tools::mpi::benchmarks
