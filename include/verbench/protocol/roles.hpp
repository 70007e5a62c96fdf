#pragma once
// The ways to take part in a run with another verbench.

#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/in_process.hpp>
#include <verbench/protocol/greeting.hpp>
#include <verbench/protocol/reception.hpp>
#include <verbench/protocol/session.hpp>

namespace verbench::detail {

inline void greet_and_act_as_client(station& here, std::unique_ptr<channel> link) {
  if (const auto stock = greet(*link, here.given)) refuse_stock_peer(*stock);
  act_as_client(here, std::move(link));
}

inline void refuse_control_end(const local_end& wanted) {
  if (wanted.address || wanted.ipv6_only) refuse("this exchange cannot choose its own address");
}

template <class Exchange>
std::unique_ptr<channel> dial(const std::string& host, const options& given) {
  const std::uint16_t port = control_port_of(given);
  if constexpr (requires { Exchange::connect(host, port, given.stop, given.control_end); }) {
    return channel_over(Exchange::connect(host, port, given.stop, given.control_end));
  } else {
    refuse_control_end(given.control_end);
    return channel_over(Exchange::connect(host, port, given.stop));
  }
}

template <class Listener>
Listener listener_for(const options& given) {
  if constexpr (std::constructible_from<Listener, std::uint16_t, local_end>) {
    return Listener(control_port_of(given), given.control_end);
  } else {
    refuse_control_end(given.control_end);
    return Listener(control_port_of(given));
  }
}

/// Listens until a client has made its request, and no longer.
template <class Listener>
visitor await_client(Listener listener, const options& given, welcome whom = welcome::verbench) {
  if (given.on_listening) given.on_listening(listener.port());
  const auto accept = [&](deadline until) {
    if constexpr (requires { channel_if(listener.accept(until)); }) {
      return channel_if(listener.accept(until));
    } else {
      return listener.accept(until);
    }
  };
  visitor client = admit(accept, given, whom);
  client.port = listener.port();
  return client;
}

/// Both ends in this process: the client on this thread, and a silent server on another.
inline void run_loopback(const compiled_variant& variant, const options& given, result& run) {
  options quiet = silent_twin(given);
  quiet.stop = {};  // It hears of that from the client.
  result far_run;

  auto [near_end, far_end] = exchange::in_process::pair();
  std::jthread server;
  station near(role::client, variant, given, run);
  auto far = std::make_unique<station>(role::server, variant, quiet, far_run);
  server =
      std::jthread([&, far = std::move(far), link = channel_over(std::move(far_end))]() mutable {
        try {
          const std::unique_ptr<station> here = std::move(far);
          act_as_server(*here, hear_out(std::move(link), quiet), {&variant, 1});
        } catch (const std::exception&) {
          return;  // The client has been told, and reports it.
        }
      });
  greet_and_act_as_client(near, channel_over(std::move(near_end)));
}

}  // namespace verbench::detail
