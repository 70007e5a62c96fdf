#pragma once
// The parsed command line of verbench-mpi why.

#include <chrono>
#include <optional>
#include <span>
#include <string>

#include <verbench/config/options.hpp>

namespace verbench::tools::mpi::why {

struct arguments {
  options opts;  ///< The device and port, -s and -n.
  std::optional<std::string> peer;
  double allowed_ratio = 2;
  std::optional<std::string> help;

  [[nodiscard]] std::uint32_t stream_bytes() const {
    return detail::or_default(opts.size, 1 << 20);
  }
  [[nodiscard]] std::chrono::seconds timeout() const {
    return std::chrono::seconds(opts.timeout_s.value_or(detail::default_timeout_s));
  }
  [[nodiscard]] std::uint32_t iterations() const {
    return detail::or_default(opts.iterations, 1000);
  }
};

/// Throws `error` on bad usage.
arguments parse_arguments(std::span<char*> argv);

}  // namespace verbench::tools::mpi::why
