#pragma once
// The parsed command line of verbench-mpi fabric.

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

#include "bench/arguments.hpp"
#include "mpi/fabric/schedule.hpp"
#include "results/model/memory.hpp"

namespace verbench::tools::mpi::fabric {

struct arguments {
  std::string test;               ///< Such as "ib_write_bw RC".
  benchmark_arguments benchmark;  ///< The benchmark's own flags, without a device.
  std::vector<compiled_variant> variants;
  std::vector<std::string> devices;  ///< From -d. Empty means any device.
  fabric::schedule schedule;         ///< Its `ranks` is set after MPI_Init.
  fabric::metric metric;
  std::chrono::seconds run_limit{};
  results::test_memory memory{{"host"}, {"host"}};  ///< Of every run.
  std::chrono::seconds gpu_start_limit{};           ///< How long a rank may take to start its GPUs.
  std::optional<std::string> help;

  /// The longest time allowed without progress.
  [[nodiscard]] std::chrono::seconds timeout() const {
    return std::chrono::seconds(benchmark.opts.timeout_s.value_or(detail::default_timeout_s));
  }
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::mpi::fabric
