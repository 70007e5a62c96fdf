#pragma once
// Telling a client from whatever else finds the control port.

#include <array>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <verbench/exchange/channel.hpp>
#include <verbench/protocol/approach.hpp>
#include <verbench/protocol/frame.hpp>
#include <verbench/protocol/greeting.hpp>
#include <verbench/protocol/messages.hpp>
#include <verbench/protocol/options.hpp>

namespace verbench::detail {

/// Who may be a server's client.
enum class welcome : std::uint8_t {
  verbench,
  stock_too,
  unannounced,  ///< The first to connect, who will send no greeting.
};

/// A connection whose client has yet to be heard out.
class visitor {
 public:
  explicit visitor(std::unique_ptr<channel> arrived) : link(std::move(arrived)) {}

  /// Whether it has made a request by `until`, or shown itself to be a stock client, which makes
  /// none. Throws at anything else.
  bool has_asked(deadline until, welcome whom) {
    if (whom == welcome::unannounced) return true;
    if (!hello.read(*link, until)) return false;
    if (hello.stock && whom != welcome::stock_too) refuse_stock_peer(*hello.stock);
    if (hello.stock) return true;
    if (!std::exchange(answered_, true))
      link->send(greeting_bytes(), after(std::chrono::seconds(1)));

    std::array<std::byte, 4096> bytes{};
    parser.feed(std::span(bytes).first(link->receive(bytes, until)));
    const std::optional<frame> first = parser.next();
    if (!first) return false;
    if (first->kind != message::request::kind) wire::malformed();
    request = wire::decode<message::request>(first->body);
    return true;
  }

  std::unique_ptr<channel> link;
  std::uint16_t port = 0;  ///< On which it was heard.
  greeting_reader hello;
  frame_parser parser;
  message::request request;
  deadline arrived_at = after({});

 private:
  bool answered_ = false;
};

/// Waits for the first connection that makes a request. Strangers are heard side by side, so a
/// silent one holds nobody up, and are dropped with a notice.
inline visitor admit(const acceptor& accept, const options& given, welcome whom) {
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
        if (guest->has_asked({}, whom)) return std::move(*guest);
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
  while (!guest.has_asked(after(wait_slice), welcome::verbench)) {
    throw_if_stopped(given.stop);
    if (passed(guest.arrived_at + limit)) {
      fail(fmt::format("the client made no request in {} s", limit.count()));
    }
  }
  return guest;
}

}  // namespace verbench::detail
