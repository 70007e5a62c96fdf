#pragma once

#include <cerrno>
#include <string_view>

#include <verbench/error.hpp>

namespace softnic {

/// Says on stderr that a program broke a rule that hardware enforces, once for each `detail` in a
/// row. docs/softnic.md lists the rules. Returns `result`, for the caller to fail with.
int broke(std::string_view rule, std::string_view detail, int result = EINVAL);

/// Says on stderr what this process has run out of, where no call can fail with it. Once for each
/// `what` in a row.
void ran_out(const verbench::error& what);

/// The same, if errno says that a peer is out of reach for lack of descriptors or memory.
void explain_unreached_peer();

/// For the calls that fail with a null pointer and errno.
inline std::nullptr_t null_with(int code) {
  errno = code;
  return nullptr;
}

}  // namespace softnic
