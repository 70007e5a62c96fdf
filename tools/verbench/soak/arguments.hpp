#pragma once
// The command line of verbench soak.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "bench/arguments.hpp"
#include "results/model/soak.hpp"

namespace verbench::tools::soak {

inline constexpr std::string_view program_name = "verbench soak";

struct arguments {
  benchmark_arguments benchmark;  ///< The run that each NIC sets up.
  std::optional<double> duration_s;
  double interval_s = 1;
  results::soak_limits limits;
  std::optional<std::string> log_path;
  std::optional<std::string> prometheus_path;
  std::optional<std::string> help;  ///< Set by --help.
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> words);

}  // namespace verbench::tools::soak
