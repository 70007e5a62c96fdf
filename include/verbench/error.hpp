#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace verbench {

/// Why a run ended early. The values are the programs' exit codes.
enum class failure : std::uint8_t {
  run_failed = 1,
  bad_usage = 2,
  missed_limit = 3,
  unsupported = 77
};

/// The one exception of the library: what failed, with the values involved, and what to try.
class error : public std::runtime_error {
 public:
  error(failure kind, const std::string& cause, const std::string& remedy = {})
      : std::runtime_error(remedy.empty() ? cause : cause + "; " + remedy),
        kind_(kind),
        cause_length_(cause.size()) {}

  [[nodiscard]] failure kind() const noexcept { return kind_; }
  [[nodiscard]] std::string cause() const { return {what(), cause_length_}; }
  [[nodiscard]] std::string remedy() const {
    const std::string_view rest = what() + cause_length_;
    return std::string(rest.empty() ? rest : rest.substr(2));
  }

 private:
  failure kind_;
  std::size_t cause_length_;
};

namespace detail {

[[noreturn]] inline void fail(const std::string& cause, const std::string& remedy = {}) {
  throw error(failure::run_failed, cause, remedy);
}

[[noreturn]] inline void refuse(const std::string& cause, const std::string& remedy = {}) {
  throw error(failure::bad_usage, cause, remedy);
}

[[noreturn]] inline void unsupported(const std::string& cause, const std::string& remedy = {}) {
  throw error(failure::unsupported, cause, remedy);
}

/// Some providers return error numbers negated.
inline std::string describe_errno(int code) {
  return std::generic_category().message(std::abs(code));
}

[[noreturn]] inline void fail_to(std::string_view action, int code = errno) {
  fail("cannot " + std::string(action) + ": " + describe_errno(code));
}

/// Text that came from outside, made safe to show on one line of a terminal.
inline std::string printable(std::string_view text) {
  std::string safe(text);
  for (char& c : safe) {
    if (c < ' ' || c > '~') c = '?';
  }
  return safe;
}

}  // namespace detail
}  // namespace verbench
