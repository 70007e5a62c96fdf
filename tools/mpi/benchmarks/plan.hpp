#pragma once
// Turns the arguments and the number of ranks into the list of tables to measure.

#include <algorithm>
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

/// One result table: a test with all parameters fixed except the message size.
struct table_plan {
  const test_info* test = nullptr;
  int ranks = 0;   ///< Ranks per group.
  int groups = 1;  ///< Groups that run concurrently.
  int pairs = 1;
  int window = 1;  ///< Messages in an iteration.
  element type = element::byte;
  bool aggregate = false;  ///< All iterations are issued, and then completed once.
  window_kind window_creation = window_kind::allocate;
  sync_call sync = sync_call::flush;
  std::vector<row_plan> steps{};
  std::string notice{};  ///< Says which sizes were left out, if any.
};

/// Throws `error` if a test cannot run with that many ranks.
std::vector<table_plan> plan(const arguments& args, int world_size);

/// The number of warm-up iterations of an IMB test.
inline std::uint64_t warmup_for(const table_plan& table, const arguments& args,
                                std::uint64_t repetitions) {
  if (!args.warm_up || table.test->suite == suite::imb_io) return 0;
  return std::max(repetitions / 10, std::min<std::uint64_t>(10, repetitions));
}

/// A rank's position under -map. Groups are formed from consecutive positions.
inline int mapped_rank(int world_rank, const arguments& args) {
  if (!args.map) return world_rank;
  const auto [rows, columns] = *args.map;
  return (world_rank % rows * columns) + (world_rank / rows);
}

}  // namespace verbench::tools::mpi::benchmarks
