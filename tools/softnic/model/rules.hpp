#pragma once

#include <cerrno>
#include <string>
#include <string_view>

#include <verbench/error.hpp>

namespace softnic {

/// Reports on stderr that the program violated a rule that hardware enforces. docs/softnic.md lists
/// the rules. Returns `result`, for the caller to fail with.
int violation(std::string_view rule, std::string_view detail, int result = EINVAL);

/// Prints a line on stderr, unless it is the same as this thread's previous line.
void warn_once(const std::string& text);

/// Warns if errno shows that a peer is unreachable for lack of file descriptors or memory.
void explain_unreached_peer();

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
