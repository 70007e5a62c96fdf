#pragma once
// Opens a control connection, or listens for one, with any exchange.

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <verbench/config/options.hpp>
#include <verbench/exchange/channel.hpp>

namespace verbench::detail {

inline void reject_control_end(const local_end& wanted) {
  if (wanted.address || wanted.ipv6_only)
    throw_usage("this exchange cannot choose its own address");
}

template <class Exchange>
std::unique_ptr<channel> connect_to(const std::string& host, const options& opts) {
  const std::uint16_t port = control_port_of(opts);
  const std::chrono::seconds timeout(
      opts.connect_timeout_s.value_or(default_connect_timeout.count()));
  if constexpr (requires { Exchange::connect(host, port, opts.stop, opts.control_end, timeout); }) {
    return channel_over(Exchange::connect(host, port, opts.stop, opts.control_end, timeout));
  } else if (opts.connect_timeout_s) {
    throw_usage("this exchange does not support `connect_timeout_s`");
  } else if constexpr (requires { Exchange::connect(host, port, opts.stop, opts.control_end); }) {
    return channel_over(Exchange::connect(host, port, opts.stop, opts.control_end));
  } else {
    reject_control_end(opts.control_end);
    return channel_over(Exchange::connect(host, port, opts.stop));
  }
}

template <class Listener>
Listener listener_for(const options& opts) {
  if constexpr (std::constructible_from<Listener, std::uint16_t, local_end>) {
    return Listener(control_port_of(opts), opts.control_end);
  } else {
    reject_control_end(opts.control_end);
    return Listener(control_port_of(opts));
  }
}

/// Returns a new connection, or null at the deadline.
using acceptor = std::function<std::unique_ptr<channel>(deadline)>;

/// A listener of any type. It listens for as long as `accept` lives.
struct any_listener {
  std::uint16_t port;
  acceptor accept;
};

template <class Listener>
any_listener any_listener_of(Listener listener) {
  const std::uint16_t port = listener.port();
  return {port, [listener = std::make_shared<Listener>(std::move(listener))](deadline until) {
            if constexpr (requires { channel_if(listener->accept(until)); }) {
              return channel_if(listener->accept(until));
            } else {
              return listener->accept(until);
            }
          }};
}

}  // namespace verbench::detail
