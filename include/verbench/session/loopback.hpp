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

inline void greet_and_act_as_client(station& here, std::unique_ptr<channel> link) {
  if (const auto stock = greet(*link, here.given)) refuse_stock_peer(*stock);
  act_as_client(here, std::move(link));
}

/// Listens until a client has made its request, and no longer.
inline visitor await_client(doorway door, const options& given, welcome whom) {
  if (given.on_listening) given.on_listening(door.port);
  const acceptor accept = std::exchange(door.accept, {});
  visitor client = reception(accept, given, whom).admit();
  client.port = door.port;
  return client;
}

template <class Listener>
visitor await_client(Listener listener, const options& given, welcome whom) {
  return await_client(doorway_of(std::move(listener)), given, whom);
}

/// Both ends in this process: the client on this thread, and a silent server on another.
inline void run_loopback(const compiled_variant& variant, const options& given, result& run) {
  options quiet = silent_twin(given);
  quiet.stop = {};  // It hears of that from the client.
  result far_run;
  std::optional<shortage> far_lack;  // It may strike before the server can tell of it.

  try {
    auto [near_end, far_end] = exchange::in_process::pair();
    std::jthread server;
    station near(role::client, variant, given, run);
    auto far = std::make_unique<station>(role::server, variant, quiet, far_run);
    server =
        start_thread([&, far = std::move(far), link = channel_over(std::move(far_end))]() mutable {
          try {
            const std::unique_ptr<station> here = std::move(far);
            act_as_server(*here, hear_out(std::move(link), quiet), {&variant, 1});
          } catch (const shortage& lack) {
            far_lack = lack;
          } catch (...) {
            return;  // The client has been told, or finds the link closed.
          }
        });
    greet_and_act_as_client(near, channel_over(std::move(near_end)));
  } catch (const error&) {
    if (far_lack) throw shortage(*far_lack);
    throw;
  }
}

}  // namespace verbench::detail
