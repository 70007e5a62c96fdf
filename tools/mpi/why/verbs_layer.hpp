#pragma once
// The verbs measurements of verbench-mpi why.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/tcp.hpp>

#include "bench/catalogue.hpp"
#include "mpi/why/arguments.hpp"
#include "mpi/why/diagnosis.hpp"
#include "remote/requests.hpp"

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

inline result run_one(std::string_view test, const options& opts, role side,
                      std::unique_ptr<detail::channel> channel) {
  const std::vector<compiled_variant> variants = program_named(test)->variants();
  result run;
  if (side == role::server) {
    serve_run(detail::read_request(std::move(channel), opts), opts, variants, run);
  } else {
    request_run(std::move(channel), opts, variants.front().id, variants, run);
  }
  return run;
}

inline verbs_result measure_verbs(const arguments& args, role side,
                                  const channel_factory& next_channel) {
  options ping_pong = args.opts;
  ping_pong.size = ping_bytes;
  ping_pong.iterations = args.iterations();
  options stream = args.opts;
  stream.size = args.stream_bytes();
  stream.iterations = stream_messages;
  stream.tx_depth = window;

  verbs_result found;
  for (const bool streams : {false, true}) {
    std::unique_ptr<detail::channel> channel = next_channel();
    try {
      const result run = run_one(streams ? "ib_write_bw" : "ib_send_lat",
                                 streams ? stream : ping_pong, side, std::move(channel));
      const row& done = run.rows.at(0);
      if (done.latency) found.figures.latency_us = done.latency->median_us;
      if (done.bandwidth) found.figures.gbps = done.bandwidth->bytes_per_s * 8 / 1e9;
      found.figures.ports = {
          {detail::label(run.local.device, run.local.device_port), run.local.counters}};
      found.one_host = run.local.name == run.peer.name;
    } catch (const error& problem) {
      if (problem.kind() == failure::bad_usage) throw;
      found.fault = problem.what();
      break;
    }
  }
  return found;
}

/// Control connections over TCP. Rank 1 listens, and rank 0 connects to `args.peer`.
inline channel_factory tcp_channels(const arguments& args, role side) {
  const std::uint16_t port = detail::control_port_of(args.opts);
  if (side == role::client) {
    return [host = args.peer.value_or(""), port] {
      try {
        return detail::channel_over(exchange::tcp::connect(host, port));
      } catch (const error& problem) {
        throw error(problem.kind(), problem.cause(),
                    "--peer is the host of rank 1; check that, -p and the firewall");
      }
    };
  }
  return [listener = std::make_shared<exchange::tcp::listener>(port), port] {
    constexpr std::chrono::seconds limit{30};
    auto channel = detail::channel_if(listener->accept(detail::after(limit)));
    if (channel) return channel;
    throw_failure(fmt::format("rank 0 did not connect to port {} in {} s", port, limit.count()),
                  "check --peer and the firewall");
  };
}

}  // namespace verbench::tools::mpi::why
