#pragma once
// Telling a client from whatever else finds the control port.

#include <array>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/options.hpp>
#include <verbench/control/connect.hpp>
#include <verbench/control/framing.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/exchange/channel.hpp>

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
    std::optional<frame> first = parser.next();
    // A client that is held up after the greetings has a heartbeat due before its request.
    while (first && first->kind == message::heartbeat::kind) first = parser.next();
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

/// Takes as long whichever characters differ, so that timing gives no part of `own` away.
inline bool same_token(std::string_view own, std::string_view offered) {
  std::size_t difference = own.size() ^ offered.size();
  for (std::size_t i = 0; i < offered.size() && !own.empty(); ++i)
    difference |= static_cast<unsigned char>(own[i % own.size()] ^ offered[i]);
  return difference == 0;
}

/// Hears new connections side by side, so that a silent one holds nobody up. Strangers, and clients
/// without the token, are dropped with a notice.
class reception {
 public:
  /// `accept` and `given` must outlive it.
  reception(const acceptor& accept, const options& given, welcome whom)
      : accept_(accept), given_(given), whom_(given.token.empty() ? whom : welcome::verbench) {}

  /// Waits for the next connection that makes a request.
  visitor admit() {
    for (;;) {
      throw_if_stopped(given_.stop);
      std::erase_if(leaving_, has_left);
      const bool idle = waiting_.empty() && leaving_.empty();
      try {
        if (auto link = accept_(after(idle ? wait_slice : std::chrono::milliseconds(1))))
          join(waiting_, visitor(std::move(link)));
      } catch (const shortage&) {
        if (idle) throw;
        std::this_thread::sleep_for(wait_slice);  // Those who wait will free their descriptors.
      }
      std::optional<visitor> guest = first_to_ask();
      if (!guest) continue;
      const std::string& offered = guest->request.wanted.token;
      if (given_.token.empty() || same_token(given_.token, offered)) return std::move(*guest);
      const error objection(
          failure::bad_usage,
          offered.empty() ? "the server needs a token" : "the server has another token",
          "give --token-file a copy of its file");
      notify(given_, fmt::format("turned away a client with {} token",
                                 offered.empty() ? "no" : "the wrong"));
      turn_away(std::move(*guest), objection);
    }
  }

  /// The client reports `objection` word for word.
  void turn_away(visitor guest, const error& objection) {
    message::failed answer = message::failed::of(objection);
    answer.turned_away = true;
    dismiss(std::move(guest), answer);
  }

  template <class Message>
  void dismiss(visitor guest, const Message& answer) {
    try {
      guest.link->send(frame_of(answer), after(wait_slice));
    } catch (const error&) {
      return;
    }
    // To close first could lose the answer.
    guest.arrived_at = after({});
    join(leaving_, std::move(guest));
  }

 private:
  static constexpr std::size_t max_waiting = 64;
  static constexpr std::chrono::seconds time_to_speak{5};

  static void join(std::list<visitor>& queue, visitor guest) {
    if (queue.size() == max_waiting) queue.pop_front();
    queue.push_back(std::move(guest));
  }

  static bool has_left(const visitor& guest) {
    std::array<std::byte, 4096> ignored{};
    try {
      guest.link->receive(ignored, {});
      return passed(guest.arrived_at + time_to_speak);
    } catch (const error&) {
      return true;
    }
  }

  std::optional<visitor> first_to_ask() {
    for (auto guest = waiting_.begin(); guest != waiting_.end();) {
      try {
        if (guest->has_asked({}, whom_)) {
          std::optional<visitor> found = std::move(*guest);
          waiting_.erase(guest);
          return found;
        }
        if (passed(guest->arrived_at + time_to_speak)) fail("it made no request");
        ++guest;
      } catch (const error& problem) {
        notify(given_, fmt::format("dropped a connection, still waiting: {}", problem.what()));
        guest = waiting_.erase(guest);
      }
    }
    return std::nullopt;
  }

  const acceptor& accept_;
  const options& given_;
  welcome whom_;
  std::list<visitor> waiting_;
  std::list<visitor> leaving_;
};

/// Waits for the request on a connection that is known to lead to the client.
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
