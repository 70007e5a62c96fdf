#pragma once

#include <cerrno>
#include <string_view>

namespace softnic {

/// Says on stderr that a program broke a rule that hardware enforces, once for each `detail` in a
/// row. docs/softnic.md lists the rules. Returns `result`, for the caller to fail with.
int broke(std::string_view rule, std::string_view detail, int result = EINVAL);

/// For the calls that fail with a null pointer and errno.
inline std::nullptr_t null_with(int code) {
  errno = code;
  return nullptr;
}

}  // namespace softnic
