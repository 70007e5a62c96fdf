#pragma once
// Runs one process of a row on this host, and says why it failed.

#include <chrono>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "common/child.hpp"

namespace verbench::tools::suite {

/// {json} is replaced only when its command starts.
inline constexpr std::string_view json_placeholder = "{json}";

struct invocation {
  std::vector<std::string> words;
  std::chrono::seconds timeout{};
  std::string script{};         ///< If set, bash runs this, with `words` as $0, $1 and so on.
  bool is_own_program = false;  ///< This executable runs, under the name of the first word.
  std::string input{};
  bool has_json_path = false;  ///< Otherwise "{json}" in a word is only text.
};

struct process_result {
  int status = 0;  ///< What a shell would give for the command under timeout(1).
  std::string reason{};
  std::string output{};  ///< The tails of stdout and stderr.
  std::string json{};    ///< What it wrote to {json}, or an own program to `child::side_file`.
};

/// The last line that starts with a word of the command, as in "ping: unknown host", or else the
/// last line that is not blank. It is safe to print.
std::string reason_in(std::string_view output, std::span<const std::string> command);

class running_process {
 public:
  /// A program that cannot start counts as one that has ended with status 127.
  explicit running_process(invocation what);

  /// Empty if the process still runs at `until`, or at a stop request. Ends it at its timeout.
  std::optional<process_result> wait(deadline until, const std::stop_token& stop = {});
  [[nodiscard]] std::string output() const;
  [[nodiscard]] bool has_printed(std::string_view text) const;
  /// Bounds the memory of a process that nothing waits for.
  void trim_output() const;
  void end();

 private:
  invocation what_;
  deadline timeout_at_;
  std::optional<child> child_;
  std::string start_failure_;
};

/// Throws at a stop request.
process_result run_process(invocation what, const std::stop_token& stop = {});

/// Lets commands find verbench-mpi next to this program, and administrators' programs, which are
/// not on an ordinary user's PATH.
void extend_path();

/// What the messages of a benchmark or a script start with.
inline std::string prefix_of_messages(const std::vector<std::string>& command) {
  const bool is_mix = command.size() > 1 && command[0] == "verbench" && command[1] == "mix";
  return (is_mix ? "verbench mix" : command.front()) + ": ";
}

}  // namespace verbench::tools::suite
