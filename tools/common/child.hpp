#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/os/wait.hpp>

namespace verbench::tools {

/// Another program at work, in a process group of its own. Its input and output are files in
/// memory, which leave nothing to remove. Nothing in that group outlives this object, and the
/// program gets SIGTERM if this process is killed.
class child {
 public:
  /// A file that the program may write besides its output.
  static constexpr std::string_view side_file = "/dev/fd/3";

  struct orders {
    std::vector<std::string> command;  ///< No shell sees it.
    std::string executable{};          ///< By default the command's first word, found on PATH.
    std::string_view input{};
    /// A word that gives way to another name of the side file, which works where a launcher closes
    /// its descriptors.
    std::string_view side_file_mark{};
    std::size_t kept_bytes = std::size_t{1} << 30;  ///< Of the end of stdout, and of stderr.
  };

  /// Throws `error` if there is no such program.
  explicit child(orders given);
  child(const child&) = delete;
  child& operator=(const child&) = delete;
  ~child();

  /// The status, as waitpid() gives it, or nothing if the deadline or a stop request came first.
  std::optional<int> wait(deadline until, const std::stop_token& stop);

  /// Asks the group to end, and kills it after two seconds.
  void end();

  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;
  [[nodiscard]] std::string side_output() const;

 private:
  std::size_t kept_bytes_;
  detail::descriptor out_;
  detail::descriptor err_;
  detail::descriptor side_;
  pid_t id_ = 0;
};

}  // namespace verbench::tools
