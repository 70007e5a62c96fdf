#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <verbench/system.hpp>

namespace verbench::tools::inspect {

/// A compiler at work. Its input and output are files in memory, which leave nothing to remove.
/// Neither it nor any process that it starts outlives this object.
class child {
 public:
  /// No shell sees `command`. Throws `error` if there is no such program.
  child(std::span<const std::string> command, std::string_view input);
  child(const child&) = delete;
  child& operator=(const child&) = delete;
  ~child();

  /// The status, as waitpid() gives it, or nothing if the deadline came first.
  std::optional<int> wait(deadline until, const std::stop_token& stop);

  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

 private:
  detail::descriptor out_;
  detail::descriptor err_;
  pid_t id_ = 0;
};

}  // namespace verbench::tools::inspect
