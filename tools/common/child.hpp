#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/os/wait.hpp>

namespace verbench::tools {

/// A file with no name, which holds `text`.
detail::descriptor memory_file(std::string_view text = {});

/// A child process in its own process group. Its stdin, stdout and stderr are memfds, so there are
/// no files to remove. The destructor kills the group, and the child gets SIGTERM if this process
/// dies.
class child {
 public:
  /// An extra output file of the child. `side_output` returns its contents.
  static constexpr std::string_view side_file = "/dev/fd/3";

  struct arguments {
    std::vector<std::string> command;  ///< Not passed through a shell.
    std::string executable{};          ///< By default the command's first word, found on PATH.
    std::string_view input{};
    /// If set, this text in `command` is replaced by a /proc path of the side file. Unlike
    /// `side_file`, that path works under a launcher that closes inherited descriptors.
    std::string_view side_file_mark{};
    std::size_t kept_bytes = std::size_t{1} << 30;  ///< Tail of stdout and stderr to keep.
    int connection = -1;         ///< If set, this socket is the child's stdin and stdout.
    bool shares_output = false;  ///< It prints to this process's stdout and stderr instead.
  };

  /// Throws `error` if there is no such program.
  explicit child(arguments args);
  child(const child&) = delete;
  child& operator=(const child&) = delete;
  ~child();

  /// The status, as waitpid() gives it, or nothing if the deadline or a stop request came first.
  std::optional<int> wait(deadline until, const std::stop_token& stop);

  /// Sends SIGTERM to the group, and SIGKILL after at most two seconds.
  void end();
  /// Sends SIGTERM to the group, and leaves it to end in its own time. No other call may follow.
  void abandon();

  /// Frees the output before its last `kept_bytes`, as `wait` does.
  void trim_output() const;

  [[nodiscard]] pid_t id() const { return id_; }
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
