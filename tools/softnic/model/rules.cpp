#include "softnic/model/rules.hpp"

#include <cstdio>
#include <string>

namespace softnic {
namespace {

void say_once(const std::string& text) {
  static thread_local std::string previous;
  const std::string line = "softnic: " + text + "\n";
  if (line != previous) static_cast<void>(std::fputs(line.c_str(), stderr));
  previous = line;
}

}  // namespace

int broke(std::string_view rule, std::string_view detail, int result) {
  say_once("rule " + std::string(rule) + ": " + std::string(detail));
  return result;
}

void ran_out(const verbench::error& what) { say_once(what.what()); }

void explain_unreached_peer() {
  namespace detail = verbench::detail;
  const int code = errno;
  if (!detail::is_shortage(code)) return;
  ran_out(detail::shortage_of(code, "cannot reach a peer: " + detail::describe_errno(code)));
  errno = code;
}

}  // namespace softnic
