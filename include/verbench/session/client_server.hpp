#pragma once
// The ways to take part in a run with another verbench.

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <verbench/control/accept.hpp>
#include <verbench/control/connect.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/session/native.hpp>

namespace verbench::detail {

inline void run_as_client_after_hello(run_context& context, std::unique_ptr<channel> link) {
  if (const auto stock = swap_hellos(*link, context.opts)) throw_perftest_peer(*stock);
  act_as_client(context, std::move(link));
}

/// Listens until a client has made its request, and no longer.
inline pending_client await_client(any_listener listener, const options& opts,
                                   accepted_peers accepted) {
  if (opts.on_listening) opts.on_listening(listener.port);
  const acceptor accept = std::exchange(listener.accept, {});
  pending_client client = client_acceptor(accept, opts, accepted).accept();
  client.port = listener.port;
  return client;
}

template <class Listener>
pending_client await_client(Listener listener, const options& opts, accepted_peers accepted) {
  return await_client(any_listener_of(std::move(listener)), opts, accepted);
}

/// Both ends in this process: the client on this thread, and a silent server on another.
inline void run_loopback(const compiled_variant& variant, const options& opts, result& run) {
  options quiet = loopback_server_options(opts);
  quiet.stop = {};  // It hears of that from the client.
  result far_run;
  std::optional<shortage> far_lack;  // It may strike before the server can tell of it.

  try {
    auto [near_end, far_end] = exchange::in_process::pair();
    std::jthread server;
    run_context near(role::client, variant, opts, run);
    auto far = std::make_unique<run_context>(role::server, variant, quiet, far_run);
    server =
        start_thread([&, far = std::move(far), link = channel_over(std::move(far_end))]() mutable {
          try {
            const std::unique_ptr<run_context> context = std::move(far);
            act_as_server(*context, read_request(std::move(link), quiet), {&variant, 1});
          } catch (const shortage& lack) {
            far_lack = lack;
          } catch (...) {
            return;  // The client has been told, or finds the link closed.
          }
        });
    run_as_client_after_hello(near, channel_over(std::move(near_end)));
  } catch (const error&) {
    if (far_lack) throw shortage(*far_lack);
    throw;
  }
}

}  // namespace verbench::detail
