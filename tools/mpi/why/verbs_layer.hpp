#pragma once
// The verbs measurements of verbench-mpi why.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <verbench/exchange/channel.hpp>

#include "mpi/why/arguments.hpp"
#include "mpi/why/diagnosis.hpp"

namespace verbench::tools::mpi::why {

inline constexpr std::uint32_t ping_bytes = 8;
inline constexpr std::uint32_t window = 64;
inline constexpr std::uint32_t stream_messages = 4 * window;
inline constexpr int verbs_runs = 2;  ///< A ping-pong and a stream.

struct verbs_result {
  layer_result figures;  ///< Valid only on the client.
  bool one_host = false;
  std::optional<std::string> fault;
};

/// Opens the control connection for one run. An error here does not count as a verbs failure.
using channel_factory = std::function<std::unique_ptr<detail::channel>()>;

verbs_result measure_verbs(const arguments& args, role side, const channel_factory& next_channel);

/// Runs `measure_verbs` between ranks 0 and 1 on a second thread. The calling thread relays the
/// control messages through MPI, so MPI can stay at MPI_THREAD_SINGLE.
verbs_result measure_verbs_through_mpi(const arguments& args, role side);

/// Control connections over TCP. Rank 1 listens, and rank 0 connects to `args.peer`.
channel_factory tcp_channels(const arguments& args, role side);

}  // namespace verbench::tools::mpi::why
