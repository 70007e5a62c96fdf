#pragma once
// One connection of a soak. The two sides set up an ordinary run whose QPs carry reads and writes.
// The client then drives all the traffic, and the server only answers requests for its counters.

#include <functional>

#include <verbench/control/accept.hpp>
#include <verbench/control/connection.hpp>
#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/verbs/counters.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

using detail::counter_values;

/// The client's side, once its QPs are connected.
struct soak_connection {
  detail::endpoint& self;
  detail::control_connection& server;
  const result& run;

  /// Any one thread may call this, while another runs the load.
  [[nodiscard]] counter_values read_server_counters() const;
};

/// Connects to verbench serve on `args.host`, and calls `load`. The server is told of any failure.
void request_soak(const benchmark_arguments& args, variant_list variants,
                  const std::function<void(const soak_connection&)>& load);

/// The server's side. It returns when the client is done.
void serve_soak(detail::pending_client client, const options& opts, variant_list variants);

}  // namespace verbench::tools
