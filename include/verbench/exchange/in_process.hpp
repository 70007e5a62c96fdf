#pragma once

#include <sys/socket.h>

#include <array>
#include <string_view>
#include <utility>

#include <verbench/exchange/socket_stream.hpp>

namespace verbench::exchange {

/// Control between two threads of one process. It opens no port.
class in_process : public detail::socket_stream {
 public:
  static constexpr std::string_view name = "in_process";

  static std::pair<in_process, in_process> pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      detail::fail_to("create a socket pair");
    }
    return {in_process(ends[0]), in_process(ends[1])};
  }

 private:
  explicit in_process(int fd) : socket_stream(detail::descriptor(fd)) {}
};

}  // namespace verbench::exchange
