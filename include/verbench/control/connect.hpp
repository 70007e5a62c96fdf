#pragma once
// How a side comes by its control connection, whatever the exchange.

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <verbench/config/options.hpp>
#include <verbench/exchange/channel.hpp>

namespace verbench::detail {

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

/// Yields a new connection, or null at the deadline.
using acceptor = std::function<std::unique_ptr<channel>(deadline)>;

/// A listener of any type. It listens for as long as `accept` lives.
struct doorway {
  std::uint16_t port;
  acceptor accept;
};

template <class Listener>
doorway doorway_of(Listener listener) {
  const std::uint16_t port = listener.port();
  return {port, [door = std::make_shared<Listener>(std::move(listener))](deadline until) {
            if constexpr (requires { channel_if(door->accept(until)); }) {
              return channel_if(door->accept(until));
            } else {
              return door->accept(until);
            }
          }};
}

}  // namespace verbench::detail
