#pragma once
// The command line of verbench serve.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <verbench/config/options.hpp>

namespace verbench::tools::serving {

inline constexpr std::string_view program_name = "verbench serve";

struct arguments {
  options own;  ///< These include the limits on memory and time.
  std::uint64_t max_queue_pairs = 1024;
  std::optional<std::string> help;  ///< Set by --help.

  /// Throws if a client's request is over --max-qps or --max-duration.
  void check_limits(const options& wanted) const;
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> words);

}  // namespace verbench::tools::serving
