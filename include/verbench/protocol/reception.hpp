#pragma once
// Telling a client from whatever else finds the control port.

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <verbench/exchange/channel.hpp>
#include <verbench/protocol/frame.hpp>
#include <verbench/protocol/messages.hpp>
#include <verbench/protocol/options.hpp>

namespace verbench::detail {

/// A connection whose client has yet to be heard out.
class visitor {
 public:
  explicit visitor(std::unique_ptr<channel> arrived) : link(std::move(arrived)) {}

  /// Whether a whole request is here by `until`. Throws at anything that is not one.
  bool has_asked(deadline until) {
    std::array<std::byte, 1024> bytes{};
    parser.feed(std::span(bytes).first(link->receive(bytes, until)));
    const std::optional<frame> first = parser.next();
    if (!first) return false;
    if (first->kind != message::request::kind) wire::malformed();
    request = wire::decode<message::request>(first->body);
    return true;
  }

  std::unique_ptr<channel> link;
  frame_parser parser;
  message::request request;
  deadline arrived_at = after({});
};

/// Yields a new connection, or null at the deadline.
using acceptor = std::function<std::unique_ptr<channel>(deadline)>;

/// Waits for the first connection that makes a request. Strangers are heard side by side, so a
/// silent one holds nobody up, and are dropped with a notice.
inline visitor admit(const acceptor& accept, const options& given) {
  using namespace std::chrono_literals;
  constexpr std::size_t max_waiting = 64;
  constexpr auto time_to_speak = 5s;
  std::list<visitor> waiting;
  for (;;) {
    throw_if_stopped(given.stop);
    if (auto link = accept(after(waiting.empty() ? wait_slice : 1ms))) {
      if (waiting.size() == max_waiting) waiting.pop_front();
      waiting.emplace_back(std::move(link));
    }
    for (auto guest = waiting.begin(); guest != waiting.end();) {
      try {
        if (guest->has_asked({})) return std::move(*guest);
        if (passed(guest->arrived_at + time_to_speak)) fail("it made no request");
        ++guest;
      } catch (const error& problem) {
        notify(given, fmt::format("dropped a connection, still waiting: {}", problem.what()));
        guest = waiting.erase(guest);
      }
    }
  }
}

/// The same for a connection that is known to lead to the client.
inline visitor hear_out(std::unique_ptr<channel> link, const options& given) {
  const std::chrono::seconds limit(given.timeout_s.value_or(default_timeout_s));
  visitor guest(std::move(link));
  while (!guest.has_asked(after(wait_slice))) {
    throw_if_stopped(given.stop);
    if (passed(guest.arrived_at + limit)) {
      fail(fmt::format("the client made no request in {} s", limit.count()));
    }
  }
  return guest;
}

}  // namespace verbench::detail
