#pragma once

#include <cerrno>
#include <cstdio>
#include <string>
#include <string_view>

#include <verbench/error.hpp>

namespace softnic {

/// Prints a line on stderr, unless it is the same as this thread's previous line.
inline void warn_once(const std::string& text) {
  static thread_local std::string previous;
  const std::string line = "softnic: " + text + "\n";
  if (line != previous) static_cast<void>(std::fputs(line.c_str(), stderr));
  previous = line;
}

/// Reports on stderr that the program violated a rule that hardware enforces. docs/softnic.md lists
/// the rules. Returns `result`, for the caller to fail with.
inline int violation(std::string_view rule, std::string_view detail, int result = EINVAL) {
  warn_once("rule " + std::string(rule) + ": " + std::string(detail));
  return result;
}

/// Warns if errno shows that a peer is unreachable for lack of file descriptors or memory.
inline void explain_unreached_peer() {
  namespace detail = verbench::detail;
  const int code = errno;
  if (!detail::is_shortage(code)) return;
  warn_once(
      detail::shortage_of(code, "cannot reach a peer: " + detail::describe_errno(code)).what());
  errno = code;
}

/// For the calls that fail with a null pointer and errno.
inline std::nullptr_t null_with(int code) {
  errno = code;
  return nullptr;
}

/// For the calls that fail with -1 and errno.
inline int fail_with(int code) {
  errno = code;
  return -1;
}

}  // namespace softnic
