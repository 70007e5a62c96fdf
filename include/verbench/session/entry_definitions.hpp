#pragma once
// Defines the functions of entry.hpp.

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include <verbench/control/accept.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/session/meet_peer.hpp>
#include <verbench/session/native.hpp>
#include <verbench/session/standalone.hpp>
#include <verbench/setup/transport/all.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see entry.hpp
namespace verbench::detail::entry {

VERBENCH_DETAIL_ENTRY void client(const session_args& args, const connector& connect, result& run) {
  run_context context(role::client, args, run);
  run_as_client_after_hello(context, connect_client(context, connect));
}

VERBENCH_DETAIL_ENTRY void listen(const session_args& args,
                                  const std::function<any_listener()>& open, result& run) {
  run_context context(role::server, args, run);
  act_as_server(context, accept_client(context, open(), accepted_peers::verbench), args.variants());
}

VERBENCH_DETAIL_ENTRY void server(const session_args& args, std::unique_ptr<channel> link,
                                  result& run) {
  run_context context(role::server, args, run);
  act_as_server(context, read_request(std::move(link), args.opts), args.variants());
}

/// Both ends in this process: the client on this thread, and a silent server on another.
VERBENCH_DETAIL_ENTRY void loopback(const session_args& args, result& run) {
  options server_opts = loopback_server_options(args.opts);
  server_opts.stop = {};  // The client tells it to stop.
  result server_run;
  std::optional<shortage> server_shortage;  // The server may be unable to report this one.

  try {
    auto [client_end, server_end] = exchange::in_process::pair();
    std::jthread server;
    run_context near(role::client, args, run);
    auto far = std::make_unique<run_context>(role::server, args.with(server_opts), server_run);
    server = start_thread(
        [&, far = std::move(far), link = channel_over(std::move(server_end))]() mutable {
          try {
            const std::unique_ptr<run_context> context = std::move(far);
            act_as_server(*context, read_request(std::move(link), server_opts), {&args.variant, 1});
          } catch (const shortage& lack) {
            server_shortage = lack;
          } catch (...) {
            return;  // The client gets this error, or finds the link closed.
          }
        });
    run_as_client_after_hello(near, channel_over(std::move(client_end)));
  } catch (const error&) {
    if (server_shortage) throw shortage(*server_shortage);
    throw;
  }
}

VERBENCH_DETAIL_ENTRY void standalone(const session_args& args, role side, result& run) {
  run_standalone(side, args, run);
}

VERBENCH_DETAIL_ENTRY transport_setup any_setup(connection_kind kind) {
  const auto all = []<std::size_t... Row>(std::index_sequence<Row...>) {
    return std::array{setup_for<transports[Row].kind>...};
  }(std::make_index_sequence<transports.size()>{});
  return all.at(static_cast<std::size_t>(kind));
}

}  // namespace verbench::detail::entry
// NOLINTEND(misc-definitions-in-headers)
