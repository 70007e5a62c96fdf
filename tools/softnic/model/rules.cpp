#include "softnic/model/rules.hpp"

#include <cstdio>
#include <string>

namespace softnic {

void warn_once(const std::string& text) {
  static thread_local std::string previous;
  const std::string line = "softnic: " + text + "\n";
  if (line != previous) static_cast<void>(std::fputs(line.c_str(), stderr));
  previous = line;
}

int violation(std::string_view rule, std::string_view detail, int result) {
  warn_once("rule " + std::string(rule) + ": " + std::string(detail));
  return result;
}

void explain_unreached_peer() {
  namespace detail = verbench::detail;
  const int code = errno;
  if (!detail::is_shortage(code)) return;
  warn_once(
      detail::shortage_of(code, "cannot reach a peer: " + detail::describe_errno(code)).what());
  errno = code;
}

}  // namespace softnic
