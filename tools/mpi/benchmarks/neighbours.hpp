#pragma once

#include <span>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Both lists are sorted, without duplicates.
struct neighbours {
  std::vector<int> sources;
  std::vector<int> destinations;
};

/// The other ranks within `radius` along every side of a periodic grid.
neighbours neighbours_in_grid(int rank, std::span<const int> sides, int radius);

neighbours neighbours_in_graph(int rank, const neighbourhood& graph);

}  // namespace verbench::tools::mpi::benchmarks
