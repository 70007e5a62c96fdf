#pragma once
// The verbs measurements of verbench-mpi why. They need no MPI.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <verbench/config/options.hpp>
#include <verbench/exchange/channel.hpp>

#include "mpi/why/diagnosis.hpp"

namespace verbench::tools::mpi::why {

inline constexpr std::uint32_t ping_bytes = 8;
inline constexpr std::uint32_t window = 64;
inline constexpr std::uint32_t stream_messages = 4 * window;
inline constexpr int verbs_runs = 2;  ///< A ping-pong and a stream.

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

struct verbs_result {
  layer_result figures;  ///< Valid only on the client.
  bool one_host = false;
  std::optional<std::string> fault;
};

/// Opens the control connection for one run. An error here does not count as a verbs failure.
using channel_factory = std::function<std::unique_ptr<detail::channel>()>;

verbs_result measure_verbs(const arguments& args, role side, const channel_factory& next_channel);

/// Control connections over TCP. Rank 1 listens, and rank 0 connects to `args.peer`.
channel_factory tcp_channels(const arguments& args, role side);

}  // namespace verbench::tools::mpi::why
