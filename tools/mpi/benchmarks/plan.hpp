#pragma once
// From a request and a number of ranks to the tables that will be measured.

#include <cstdint>
#include <string>
#include <vector>

#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::benchmarks {

/// One row of a table.
struct row_plan {
  std::uint64_t bytes = 0;
  std::uint64_t iterations = 0;
  std::uint64_t warmup = 0;
};

/// One test with one choice of everything but the size.
struct table_plan {
  const test_info* test = nullptr;
  int ranks = 0;   ///< In a group.
  int groups = 1;  ///< That run at once.
  int pairs = 1;
  int window = 1;  ///< Messages in an iteration.
  element type = element::byte;
  bool aggregate = false;  ///< All iterations are issued, and then completed once.
  window_kind window_creation = window_kind::allocate;
  sync_call sync = sync_call::flush;
  std::vector<row_plan> steps{};
  std::string notice{};  ///< Of sizes that were left out.
};

/// Throws `error` if the request does not suit that many ranks.
std::vector<table_plan> plan(const arguments& args, int world_size);

/// Intel's warm-up for so many repetitions.
std::uint64_t warmup_for(const table_plan& table, const arguments& args, std::uint64_t repetitions);

/// The place of a rank in the order in which groups take them.
int mapped_rank(int world_rank, const arguments& args);

}  // namespace verbench::tools::mpi::benchmarks
