#pragma once
// Combines the ranks' timings into the figures of a row.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <verbench/measure/result.hpp>

#include "mpi/benchmarks/plan.hpp"

namespace verbench::tools::mpi::benchmarks {

/// One rank's mean times per iteration. For a ping-pong, that is half of the round trip.
struct mean_times {
  double us = 0;
  double pure_us = 0;  ///< Without overlapped computation.
  // The phases of an iteration with overlapped computation.
  double start_us = 0;
  double compute_us = 0;
  double test_us = 0;
  double wait_us = 0;
};

/// The timing of one rank, as gathered on rank 0.
struct rank_result {
  int group = 0;
  mean_times times;
  std::vector<histogram_bucket> histogram;  ///< Empty if only the whole loop was timed.
};

struct over_ranks {
  double min = 0;
  double mean = 0;
  double max = 0;
};

struct row {
  std::uint64_t bytes = 0;
  std::uint64_t iterations = 0;
  std::optional<int> group;  ///< Set with -multi 1.
  mean_times times;          ///< OSU: the mean over the ranks. IMB: the slowest rank.
  over_ranks us;
  over_ranks pure_us;
  double overlap_percent = 0;
  double messages_per_s = 0;
  double bytes_per_s = 0;
  latency_figures samples;            ///< Of all ranks' iterations.
  std::vector<double> percentiles{};  ///< For -z, in microseconds or bytes per second.
  std::optional<bool> intact;         ///< Set with -c: whether the data was right.
};

/// One row, or with -multi 1 a row per group. Each group has at least one result.
std::vector<row> rows_from(std::span<const rank_result> results, const table_plan& table,
                           const row_plan& done, const arguments& args);

}  // namespace verbench::tools::mpi::benchmarks
