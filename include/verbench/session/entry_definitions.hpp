#pragma once
// Defines the functions of entry.hpp.

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include <verbench/session/client_server.hpp>
#include <verbench/session/entry.hpp>
#include <verbench/session/standalone.hpp>
#include <verbench/setup/transport/all.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): see entry.hpp
namespace verbench::detail::entry {

VERBENCH_DETAIL_ENTRY void client(const session_args& args,
                                  const std::function<std::unique_ptr<channel>()>& connect,
                                  result& run) {
  run_context context(role::client, args, run);
  run_as_client_after_hello(context, connect());
}

VERBENCH_DETAIL_ENTRY void listen(const session_args& args,
                                  const std::function<any_listener()>& open, result& run) {
  run_context context(role::server, args, run);
  act_as_server(context, await_client(open(), args.opts, accepted_peers::verbench),
                args.variants());
}

VERBENCH_DETAIL_ENTRY void server(const session_args& args, std::unique_ptr<channel> link,
                                  result& run) {
  run_context context(role::server, args, run);
  act_as_server(context, read_request(std::move(link), args.opts), args.variants());
}

VERBENCH_DETAIL_ENTRY void loopback(const session_args& args, result& run) {
  run_loopback(args, run);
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
