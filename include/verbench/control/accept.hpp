#pragma once
// Accepts a client on the control port, and drops port scanners and other programs.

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
#include <verbench/control/codec.hpp>
#include <verbench/control/connect.hpp>
#include <verbench/control/connection.hpp>
#include <verbench/control/hello.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/exchange/channel.hpp>

namespace verbench::detail {

/// Which programs a server accepts as its client.
enum class accepted_peers : std::uint8_t {
  verbench,
  perftest_too,
  unannounced,  ///< perftest with --dont_xchg_versions, which sends no hello.
};

/// An accepted connection, until its request has been read.
class pending_client {
 public:
  explicit pending_client(std::unique_ptr<channel> arrived) : link(std::move(arrived)) {}

  /// Returns whether the request has arrived by `until`. A stock perftest client sends no request,
  /// so its hello is enough. Throws if the connection is from neither program.
  bool has_request(deadline until, accepted_peers accepted) {
    if (accepted == accepted_peers::unannounced) return true;
    if (!hello.read(*link, until)) return false;
    if (hello.stock && accepted != accepted_peers::perftest_too) throw_perftest_peer(*hello.stock);
    if (hello.stock) return true;
    if (!std::exchange(answered_, true)) link->send(hello_bytes(), after(std::chrono::seconds(1)));

    std::array<std::byte, 4096> bytes{};
    parser.feed(std::span(bytes).first(link->receive(bytes, until)));
    std::optional<frame> first = parser.next();
    // A client that is delayed after the hellos sends a heartbeat before its request.
    while (first && first->kind == message::heartbeat::kind) first = parser.next();
    if (!first) return false;
    if (first->kind != message::request::kind) wire::malformed();
    request = wire::decode<message::request>(first->body);
    return true;
  }

  std::unique_ptr<channel> link;
  std::uint16_t port = 0;  ///< The local port on which it connected.
  hello_reader hello;
  frame_parser parser;
  message::request request;
  deadline arrived_at = steady_now();

 private:
  bool answered_ = false;
};

/// Compares in constant time, so that timing reveals no part of `own`.
inline bool same_token(std::string_view own, std::string_view offered) {
  std::size_t difference = own.size() ^ offered.size();
  for (std::size_t i = 0; i < offered.size() && !own.empty(); ++i)
    difference |= static_cast<unsigned char>(own[i % own.size()] ^ offered[i]);
  return difference == 0;
}

/// Reads from all new connections in turn, so that a silent one blocks no other. Connections that
/// are not clients, and clients without the token, are dropped with a notice.
class client_acceptor {
 public:
  /// `accept` and `opts` must outlive this object.
  client_acceptor(const acceptor& accept, const options& opts, accepted_peers accepted)
      : accept_(accept),
        opts_(opts),
        accepted_(opts.token.empty() ? accepted : accepted_peers::verbench) {}

  /// Waits for the next connection that makes a request.
  pending_client accept() {
    for (;;) {
      throw_if_stopped(opts_.stop);
      std::erase_if(closing_, [&](const pending_client& client) { return has_closed(client); });
      const bool idle = waiting_.empty() && closing_.empty();
      try {
        if (auto link = accept_(after(idle ? wait_slice : std::chrono::milliseconds(1))))
          enqueue(waiting_, pending_client(std::move(link)));
      } catch (const shortage&) {
        if (idle) throw;
        std::this_thread::sleep_for(wait_slice);  // The pending connections will free descriptors.
      }
      std::optional<pending_client> client = first_with_request();
      if (!client) continue;
      const std::string& offered = client->request.wanted.token;
      if (opts_.token.empty() || same_token(opts_.token, offered)) return std::move(*client);
      const error problem(
          failure::bad_usage,
          offered.empty() ? "the server needs a token" : "the server has another token",
          "give both sides the same `token`");
      notify(opts_, fmt::format("turned away a client with {} token",
                                offered.empty() ? "no" : "the wrong"));
      reject(std::move(*client), problem);
    }
  }

  /// The client reports `problem` word for word.
  void reject(pending_client client, const error& problem) {
    message::failed answer = message::failed::of(problem);
    answer.rejected = true;
    answer_and_close(std::move(client), answer);
  }

  template <class Message>
  void answer_and_close(pending_client client, const Message& answer) {
    try {
      client.link->send(frame_of(answer), after(wait_slice));
    } catch (const error&) {
      return;
    }
    // Let the client close first. Closing here could reset the connection and lose the answer.
    client.arrived_at = steady_now();
    enqueue(closing_, std::move(client));
  }

 private:
  static constexpr std::size_t max_waiting = 64;

  static void enqueue(std::list<pending_client>& queue, pending_client client) {
    if (queue.size() == max_waiting) queue.pop_front();
    queue.push_back(std::move(client));
  }

  [[nodiscard]] bool has_closed(const pending_client& client) const {
    std::array<std::byte, 4096> ignored{};
    try {
      client.link->receive(ignored, {});
      return expired(client.arrived_at + request_timeout_);
    } catch (const error&) {
      return true;
    }
  }

  std::optional<pending_client> first_with_request() {
    for (auto client = waiting_.begin(); client != waiting_.end();) {
      try {
        if (client->has_request({}, accepted_)) {
          std::optional<pending_client> found = std::move(*client);
          waiting_.erase(client);
          return found;
        }
        if (expired(client->arrived_at + request_timeout_)) throw_failure("it made no request");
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
  std::chrono::seconds request_timeout_{opts_.connect_timeout_s.value_or(5)};
  std::list<pending_client> waiting_;
  std::list<pending_client> closing_;
};

/// Listens until one client has made its request, and then closes the listener.
inline pending_client await_client(any_listener listener, const options& opts,
                                   accepted_peers accepted) {
  if (opts.on_listening) opts.on_listening(listener.port);
  const acceptor accept = std::exchange(listener.accept, {});
  pending_client client = client_acceptor(accept, opts, accepted).accept();
  client.port = listener.port;
  return client;
}

/// Waits for the request on a connection that is known to lead to the client.
inline pending_client read_request(std::unique_ptr<channel> link, const options& opts) {
  const std::chrono::seconds limit(opts.timeout_s.value_or(default_timeout_s));
  pending_client client(std::move(link));
  while (!client.has_request(after(wait_slice), accepted_peers::verbench)) {
    throw_if_stopped(opts.stop);
    if (expired(client.arrived_at + limit)) {
      throw_failure(fmt::format("the client made no request in {} s", limit.count()));
    }
  }
  return client;
}

/// Ends a client's run before it has begun. The client reports `problem`.
inline void refuse_request(pending_client client, const error& problem) {
  control_connection(std::move(client.link), std::move(client.parser), role::server, {})
      .close({}, &problem);
}

}  // namespace verbench::detail
