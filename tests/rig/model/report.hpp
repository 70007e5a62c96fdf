#pragma once
// The files in the rig's folder through which it tells a test what it saw.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "settings.hpp"

namespace rig {

/// One write for each line, so that the lines of several processes do not mix.
inline void append_line(const std::string& file, std::string line) {
  line += '\n';
  const int fd =
      ::open((folder() + "/" + file).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (fd < 0 || ::write(fd, line.data(), line.size()) < 0)
    std::perror("rig: cannot write a report");
  ::close(fd);
}

/// For what the rig itself cannot do.
[[noreturn]] inline void give_up(std::string_view reason) {
  fmt::print(stderr, "rig: {}\n", reason);
  std::abort();
}

/// Reports what no correct program does. A real NIC often says nothing, and corrupts or hangs.
template <class... Values>
void violation(std::string_view rule, fmt::format_string<Values...> format, Values&&... values) {
  const std::string line =
      fmt::format("{}: {}", rule, fmt::format(format, std::forward<Values>(values)...));
  fmt::print(stderr, "rig: violation: {}\n", line);
  append_line("violations", line);
}

/// Adds a line to the trace: the event's name, then `key=value` words.
template <class... Values>
void trace(std::string_view event, fmt::format_string<Values...> format, Values&&... values) {
  append_line("trace", fmt::format("{} pid={} {}", event, ::getpid(),
                                   fmt::format(format, std::forward<Values>(values)...)));
}

inline std::string hex(byte_view bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace rig
