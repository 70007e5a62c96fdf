#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <span>
#include <utility>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// An exchange over any connected stream socket.
class socket_stream {
 public:
  explicit socket_stream(descriptor socket) : socket_(std::move(socket)) {}

  void send(std::span<const std::byte> bytes, deadline until) const {
    while (!bytes.empty()) {
      const ssize_t sent = ::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent >= 0) {
        bytes = bytes.subspan(static_cast<std::size_t>(sent));
      } else if (errno != EAGAIN) {
        throw_failure(describe_errno(errno));
      } else if (!wait_for({fd()}, POLLOUT, until)) {
        throw_failure("it stopped reading the control connection");
      }
    }
  }

  [[nodiscard]] std::size_t receive(std::span<std::byte> bytes, deadline until) const {
    for (;;) {
      const ssize_t got = ::recv(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT);
      if (got > 0) return static_cast<std::size_t>(got);
      if (got == 0) throw_failure("the control connection was closed");
      if (errno != EAGAIN) throw_failure(describe_errno(errno));
      if (!wait_for({fd()}, POLLIN, until)) return 0;
    }
  }

  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  descriptor socket_;
};

}  // namespace verbench::detail
