#pragma once
// What the two launchers share.

#include <chrono>
#include <list>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "common/child.hpp"
#include "common/command_line.hpp"
#include "launchers/group_activity.hpp"

namespace verbench::tools {

/// Throws unless `cores` looks like a list for taskset.
void check_cores(std::string_view cores);

/// A benchmark's process, which prints to the launcher's own stdout and stderr.
class launched {
 public:
  /// `label` names it in messages. `cores` is a list for taskset, or empty for any core.
  launched(std::string label, const std::string& cores, std::vector<std::string> command);

  /// Returns whether it has ended, at the latest after `limit`.
  bool await(std::chrono::milliseconds limit = {}, const std::stop_token& stop = {});

  /// Ends it. It then counts as failed, and `why` completes "LABEL was ended, because".
  void abandon(std::string why);

  /// Passes a signal to the launcher on. An endless run still exits 0.
  void interrupt();

  /// As a shell gives it. 0 while it runs.
  [[nodiscard]] int exit_code() const;
  [[nodiscard]] bool was_abandoned() const { return !abandoned_because_.empty(); }
  [[nodiscard]] std::string failure_text() const;
  [[nodiscard]] group_activity activity() const { return activity_of_group(process_.id()); }

 private:
  std::string label_;
  child process_;
  std::optional<int> status_;
  std::string abandoned_because_;
};

/// Interrupts those that still run, and names each that failed. Returns the exit code of the first
/// that failed by itself, preferring any other to 77, which would pass for a skipped test.
int conclude_launch(std::string_view program, std::list<launched>& processes);

struct launcher_options {
  std::chrono::seconds timeout;
  bool wants_help = false;
  bool wants_version = false;
};

/// --timeout, --version and --help.
std::vector<flag> launcher_flags(launcher_options& into, std::string timeout_help);

/// Prints the help or the version, and returns true, if one was asked for.
bool print_help_or_version(const launcher_options& asked, std::string_view usage,
                           std::span<const flag> table);

}  // namespace verbench::tools
