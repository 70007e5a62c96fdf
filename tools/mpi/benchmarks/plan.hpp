#pragma once
// From a request and a number of ranks to the tables that will be measured.

#include <cstdint>
#include <string>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::level {

/// One row of a table.
struct step {
  std::uint64_t bytes = 0;
  std::uint64_t iterations = 0;
  std::uint64_t warmup = 0;
};

/// One test with one choice of everything but the size.
struct table {
  const test* what = nullptr;
  int ranks = 0;   ///< In a group.
  int groups = 1;  ///< That run at once.
  int pairs = 1;
  int window = 1;  ///< Messages in an iteration.
  element type = element::byte;
  bool aggregate = false;  ///< All iterations are issued, and then completed once.
  window_kind window_creation = window_kind::allocate;
  sync_call sync = sync_call::flush;
  std::vector<step> steps{};
  std::string notice{};  ///< Of sizes that were left out.
};

/// Throws `error` if the request does not suit that many ranks.
std::vector<table> plan(const request& asked, int world_size);

/// Intel's warm-up for so many repetitions.
std::uint64_t warmup_for(const table& planned, const request& asked, std::uint64_t repetitions);

/// The place of a rank in the order in which groups take them.
int place_of(int world_rank, const request& asked);

}  // namespace verbench::tools::mpi::level
