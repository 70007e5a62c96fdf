#pragma once
// What the command line of verbench-mpi fabric asks for.

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

#include "bench/arguments.hpp"
#include "mpi/fabric/schedule.hpp"

namespace verbench::tools::mpi::fabric {

struct arguments {
  std::string test;  ///< Such as "ib_write_bw RC".
  benchmark_arguments
      benchmark;  ///< As that program's client would read the same flags, but with no device.
  std::vector<compiled_variant> variants;
  std::vector<std::string> devices;  ///< Those that ranks may spread over. Empty for any.
  fabric::schedule schedule;         ///< But for the number of ranks.
  fabric::metric metric;
  std::chrono::seconds run_limit{};
  std::optional<std::string> help;

  /// How long anything may go without progress.
  [[nodiscard]] std::chrono::seconds timeout() const {
    return std::chrono::seconds(benchmark.opts.timeout_s.value_or(detail::default_timeout_s));
  }
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::mpi::fabric
