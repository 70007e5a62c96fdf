#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/exchange/channel.hpp>
#include <verbench/exchange/socket_stream.hpp>
#include <verbench/verbs/address.hpp>

namespace verbench::exchange {

/// Control over TCP, on any network between the two hosts.
class tcp : public detail::socket_stream {
 public:
  static constexpr std::string_view name = "tcp";

  /// Listens on IPv4 and IPv6 on every interface, unless `at` restricts it. Port 0 picks a free
  /// one.
  class listener {
   public:
    explicit listener(std::uint16_t port, const local_end& at = {}) {
      if (!at.address || !detail::is_ipv4(*at.address)) socket_ = open_socket(AF_INET6);
      const int family = socket_ ? AF_INET6 : AF_INET;
      if (family == AF_INET6) {
        set_option(fd(), IPPROTO_IPV6, IPV6_V6ONLY, at.ipv6_only ? 1 : 0);
      } else if (at.ipv6_only) {
        throw_unsupported("this host has no IPv6", "leave `control_end.ipv6_only` out");
      } else {
        socket_ = open_socket(AF_INET);
      }
      set_option(fd(), SOL_SOCKET, SO_REUSEADDR, 1);
      auto address = at.address ? detail::socket_address(*at.address, port)
                                : detail::socket_address::wildcard(family, port);
      if (::bind(fd(), address.get(), address.length()) != 0 || ::listen(fd(), SOMAXCONN) != 0) {
        const std::string reason = detail::describe_errno(errno);
        throw_failure(
            fmt::format("cannot listen on TCP port {}: {}", port, reason),
            "end the server that holds it (ss -ltnp), or give both sides another `control_port`");
      }
    }

    [[nodiscard]] std::uint16_t port() const { return address_of(fd()).port(); }
    [[nodiscard]] int fd() const { return socket_.get(); }

    [[nodiscard]] std::optional<tcp> accept(deadline until) const {
      if (!detail::wait_for({fd()}, POLLIN, until)) return std::nullopt;
      detail::descriptor accepted(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
      if (accepted) return tcp(std::move(accepted));
      detail::fail_if_short_to("accept a client");
      return std::nullopt;  // The client has gone.
    }

   private:
    detail::descriptor socket_;
  };

  /// Retries until `timeout`, so the server may start later.
  static tcp connect(const std::string& host, std::uint16_t port, const std::stop_token& stop = {},
                     const local_end& from = {},
                     std::chrono::seconds timeout = detail::default_connect_timeout) {
    return detail::connect_with_retries(
        host, port, stop, from, timeout,
        "start verbench serve there (for a benchmark, the same program with no host will do), and "
        "check `control_port` and the firewall",
        connect_once);
  }

  [[nodiscard]] ip_address local_address() const { return address_of(fd()).ip(); }

  /// Empty if the connection is broken.
  [[nodiscard]] std::optional<ip_address> peer_address() const {
    detail::socket_address address;
    socklen_t length = sizeof address;
    if (::getpeername(fd(), address.get(), &length) != 0) return std::nullopt;
    return address.ip();
  }

 private:
  explicit tcp(detail::descriptor socket) : socket_stream(std::move(socket)) {
    set_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
    // Stock perftest sends no heartbeats, so TCP keepalive must detect a dead host. It takes 15 s.
    set_option(fd(), SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd(), IPPROTO_TCP, TCP_KEEPIDLE, 5);
    set_option(fd(), IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd(), IPPROTO_TCP, TCP_KEEPCNT, 10);
  }

  static detail::descriptor open_socket(int family) {
    detail::descriptor opened(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!opened) detail::fail_if_short_to("open a socket");
    return opened;
  }

  static void set_option(int socket, int level, int option, int value) {
    if (::setsockopt(socket, level, option, &value, sizeof value) != 0) {
      detail::fail_to("set up a TCP socket");
    }
  }

  static detail::socket_address address_of(int fd) {
    detail::socket_address address;
    socklen_t length = sizeof address;
    if (::getsockname(fd, address.get(), &length) != 0) detail::fail_to("read a socket's address");
    return address;
  }

  static tcp connect_once(detail::socket_address address, const local_end& from,
                          const detail::wait_limit& wait) {
    detail::descriptor socket = open_socket(address.family());
    if (!socket) detail::fail_to("open a socket");
    if (from.address) {
      detail::socket_address source(*from.address, 0);
      if (::bind(socket.get(), source.get(), source.length()) != 0)
        detail::fail_to("bind a socket");
    }
    int code = ::connect(socket.get(), address.get(), address.length()) == 0 ? 0 : errno;
    while (code == EINPROGRESS) {
      if (detail::wait_for({socket.get()}, POLLOUT, wait.next_slice())) {
        socklen_t length = sizeof code;
        ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &length);
      } else if (detail::expired(wait.until)) {
        code = ETIMEDOUT;
      }
    }
    // With no listener, a TCP socket connects to itself if its ephemeral port is the target port.
    if (code == 0) {
      const detail::socket_address self = address_of(socket.get());
      if (self.port() == address.port() && self.ip() == address.ip()) code = ECONNREFUSED;
    }
    if (code != 0) throw_failure(detail::describe_errno(code));
    return tcp(std::move(socket));
  }
};

}  // namespace verbench::exchange
