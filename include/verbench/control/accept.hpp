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
enum class accepted_peers : std::uint8_t {
  verbench,
  perftest_too,
  unannounced,  ///< The first to connect, who will send no greeting.
};

/// A connection whose client has yet to be heard out.
class pending_client {
 public:
  explicit pending_client(std::unique_ptr<channel> arrived) : link(std::move(arrived)) {}

  /// Whether it has made a request by `until`, or shown itself to be a stock client, which makes
  /// none. Throws at anything else.
  bool has_asked(deadline until, accepted_peers accepted) {
    if (accepted == accepted_peers::unannounced) return true;
    if (!hello.read(*link, until)) return false;
    if (hello.stock && accepted != accepted_peers::perftest_too) throw_perftest_peer(*hello.stock);
    if (hello.stock) return true;
    if (!std::exchange(answered_, true)) link->send(hello_bytes(), after(std::chrono::seconds(1)));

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
  hello_reader hello;
  frame_parser parser;
  message::request request;
  deadline arrived_at = steady_now();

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
class client_acceptor {
 public:
  /// `accept` and `given` must outlive it.
  client_acceptor(const acceptor& accept, const options& opts, accepted_peers accepted)
      : accept_(accept),
        opts_(opts),
        accepted_(opts.token.empty() ? accepted : accepted_peers::verbench) {}

  /// Waits for the next connection that makes a request.
  pending_client accept() {
    for (;;) {
      throw_if_stopped(opts_.stop);
      std::erase_if(leaving_, has_left);
      const bool idle = waiting_.empty() && leaving_.empty();
      try {
        if (auto link = accept_(after(idle ? wait_slice : std::chrono::milliseconds(1))))
          join(waiting_, pending_client(std::move(link)));
      } catch (const shortage&) {
        if (idle) throw;
        std::this_thread::sleep_for(wait_slice);  // Those who wait will free their descriptors.
      }
      std::optional<pending_client> client = first_to_ask();
      if (!client) continue;
      const std::string& offered = client->request.wanted.token;
      if (opts_.token.empty() || same_token(opts_.token, offered)) return std::move(*client);
      const error objection(
          failure::bad_usage,
          offered.empty() ? "the server needs a token" : "the server has another token",
          "give --token-file a copy of its file");
      notify(opts_, fmt::format("turned away a client with {} token",
                                offered.empty() ? "no" : "the wrong"));
      turn_away(std::move(*client), objection);
    }
  }

  /// The client reports `objection` word for word.
  void turn_away(pending_client client, const error& objection) {
    message::failed answer = message::failed::of(objection);
    answer.turned_away = true;
    dismiss(std::move(client), answer);
  }

  template <class Message>
  void dismiss(pending_client client, const Message& answer) {
    try {
      client.link->send(frame_of(answer), after(wait_slice));
    } catch (const error&) {
      return;
    }
    // To close first could lose the answer.
    client.arrived_at = steady_now();
    join(leaving_, std::move(client));
  }

 private:
  static constexpr std::size_t max_waiting = 64;
  static constexpr std::chrono::seconds time_to_speak{5};

  static void join(std::list<pending_client>& queue, pending_client client) {
    if (queue.size() == max_waiting) queue.pop_front();
    queue.push_back(std::move(client));
  }

  static bool has_left(const pending_client& client) {
    std::array<std::byte, 4096> ignored{};
    try {
      client.link->receive(ignored, {});
      return expired(client.arrived_at + time_to_speak);
    } catch (const error&) {
      return true;
    }
  }

  std::optional<pending_client> first_to_ask() {
    for (auto client = waiting_.begin(); client != waiting_.end();) {
      try {
        if (client->has_asked({}, accepted_)) {
          std::optional<pending_client> found = std::move(*client);
          waiting_.erase(client);
          return found;
        }
        if (expired(client->arrived_at + time_to_speak)) throw_failure("it made no request");
        ++client;
      } catch (const error& problem) {
        notify(opts_, fmt::format("dropped a connection, still waiting: {}", problem.what()));
        client = waiting_.erase(client);
      }
    }
    return std::nullopt;
  }

  const acceptor& accept_;
  const options& opts_;
  accepted_peers accepted_;
  std::list<pending_client> waiting_;
  std::list<pending_client> leaving_;
};

/// Waits for the request on a connection that is known to lead to the client.
inline pending_client read_request(std::unique_ptr<channel> link, const options& opts) {
  const std::chrono::seconds limit(opts.timeout_s.value_or(default_timeout_s));
  pending_client client(std::move(link));
  while (!client.has_asked(after(wait_slice), accepted_peers::verbench)) {
    throw_if_stopped(opts.stop);
    if (expired(client.arrived_at + limit)) {
      throw_failure(fmt::format("the client made no request in {} s", limit.count()));
    }
  }
  return client;
}

}  // namespace verbench::detail
