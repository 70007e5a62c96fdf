#pragma once
// The requests that verbench serve answers, for the programs that make or serve many runs.

#include <memory>
#include <string>

#include <verbench/control/accept.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"
#include "rails/pairing.hpp"

namespace verbench::tools {

/// A control connection to another verbench, just after the client's request.
struct control_link {
  std::unique_ptr<detail::channel> channel;
  detail::frame_parser unread{};
};

/// Connects to `args.host`, swaps hellos, and sends the request.
std::unique_ptr<detail::channel> send_request(const benchmark_arguments& args,
                                              detail::message::request_kind kind,
                                              const std::string& remedy_if_perftest);

/// Connects to `args.host` and asks for a series of runs. With no host, waits for such a client.
control_link open_series(const benchmark_arguments& args, variant_list variants);

/// Asks `verbench serve` on `args.host` for its host and device. A busy server answers too.
host query_server(const benchmark_arguments& args);

/// The client's side of one run, over a connection that already leads to the server.
void request_run(std::unique_ptr<detail::channel> link, const options& opts, variant_id wanted,
                 variant_list variants, result& run);

/// The server's side of one run. The client is told of any failure.
void serve_run(detail::pending_client client, const options& opts, variant_list variants,
               result& run);

}  // namespace verbench::tools
