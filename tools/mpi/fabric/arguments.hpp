#pragma once
// The parsed command line of verbench-mpi fabric.

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/verbs/device_list.hpp>

#include "bench/arguments.hpp"
#include "mpi/fabric/schedule.hpp"
#include "results/model/memory.hpp"

namespace verbench::tools::mpi::fabric {

struct arguments {
  std::string test;               ///< Such as "ib_write_bw RC".
  benchmark_arguments benchmark;  ///< The benchmark's own flags, without a device.
  std::vector<compiled_variant> variants;
  std::vector<std::string> command;  ///< The words that run the same benchmark on its own.
  benchmark_arguments ping;          ///< For flows that have `pings`. It takes the test's path.
  std::vector<compiled_variant> ping_variants;
  detail::device_list devices{""};
  std::vector<detail::port_name> unused;
  std::optional<std::string> topology_path;
  std::optional<std::string> pairs_path;
  std::optional<std::string> prometheus_path;
  std::uint16_t labels = 0;   ///< --paths
  fabric::schedule schedule;  ///< Its `ranks` is set after MPI_Init.
  fabric::metric metric;
  std::chrono::seconds run_limit{};
  results::test_memory memory{{"host"}, {"host"}};  ///< Of every run.
  std::chrono::seconds gpu_start_limit{};           ///< How long a rank may take to start its GPUs.
  std::optional<std::string> help;

  [[nodiscard]] bool is_unused(std::string_view device, std::uint32_t port) const {
    return std::ranges::any_of(unused,
                               [&](const auto& name) { return name.matches(device, port); });
  }

  /// The longest time allowed without progress.
  [[nodiscard]] std::chrono::seconds timeout() const {
    return std::chrono::seconds(benchmark.opts.timeout_s.value_or(detail::default_timeout_s));
  }
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::mpi::fabric
