#pragma once
// Writes and reads "kind": "suite". The table and the JUnit file are made from the same types.

#include <algorithm>
#include <chrono>

#include <nlohmann/json_fwd.hpp>

#include <verbench/error.hpp>

#include "results/json/envelope.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

// A row's exit codes follow the shell and timeout(1).
inline constexpr int exit_timed_out = 124;
inline constexpr int exit_not_found = 127;
inline constexpr int exit_skipped = static_cast<int>(failure::unsupported);

enum class row_kind : std::uint8_t {
  benchmark,
  raw_benchmark,
  port_check,
  command,
  setup,
  teardown
};

inline bool is_test(row_kind kind) { return kind != row_kind::setup && kind != row_kind::teardown; }

/// A row of a suite, with all its rounds so far. A row is not repeated after it fails or skips.
struct row_result {
  std::string name;
  row_kind kind = row_kind::command;
  std::vector<std::string> command;
  int status = 0;
  std::string reason{};       ///< One line, safe to print.
  std::string known_issue{};  ///< Set whenever a known issue matches, even if the row passes.
  std::string output{};       ///< The tail of the last round's output, not escaped.
  std::chrono::duration<double> duration{};
  std::vector<std::shared_ptr<const nlohmann::ordered_json>> runs{};  ///< Each round's --json.
  std::uint32_t rounds = 0;                                           ///< How many have finished.
  role on = role::client;  ///< The host that ran `command`.

  [[nodiscard]] bool failed() const { return status != 0 && status != exit_skipped; }
  [[nodiscard]] bool fails_the_suite() const { return failed() && known_issue.empty(); }
  /// Exit code 3 has this meaning only in verbench's own programs.
  [[nodiscard]] bool missed_a_limit() const {
    return status == static_cast<int>(failure::missed_limit) && kind != row_kind::command &&
           is_test(kind);
  }
  [[nodiscard]] verdict outcome() const {
    if (failed()) return verdict::fail;
    return status == 0 ? verdict::pass : verdict::skip;
  }
};

/// One figure of the rows that differ only in the value of one option.
struct side_by_side {
  struct entry {
    std::string row;
    std::string option_value;
    double figure = 0;
    double ratio = 0;  ///< To the figure of the first entry.
  };

  std::string name;
  figure by;
  std::vector<entry> rows;
};

struct suite_result {
  enum class state : std::uint8_t { running, interrupted, finished };

  std::string name;
  std::chrono::system_clock::time_point started;
  std::size_t planned_rows = 0;
  std::uint32_t rounds = 1;
  bool loopback = false;
  host local;
  std::optional<host> peer;
  std::vector<row_result> rows;
  state progress = state::running;
  std::optional<error> problem;  ///< Set if the suite's exit code is not 0.
  std::size_t unclear_rows = 0;  ///< In the comparison with --baseline.
  std::vector<side_by_side> compared;
  bool for_bug_report = false;  ///< The runs are then kept without their histograms and intervals.

  /// A port check counts as a test only in a suite that has no other kind of row.
  [[nodiscard]] bool tested_nothing() const {
    const bool only_port_checks = std::ranges::all_of(rows, [](const row_result& row) {
      return row.kind == row_kind::port_check || !is_test(row.kind);
    });
    return std::ranges::all_of(rows, [&](const row_result& row) {
      return !is_test(row.kind) || row.status == exit_skipped || row.status == exit_not_found ||
             (row.kind == row_kind::port_check && !only_port_checks);
    });
  }
};

/// A copy of a run's JSON whose histograms and intervals, which are most of its size, are empty.
std::shared_ptr<const json_tree> without_series(const json_tree& run);

std::string as_json(const suite_result& suite);
void read_suite(const json_node& document, saved_result& into);

/// On a host with several ports, only a run shows which port reaches the peer. Copies the ports
/// that the benchmark `run` used to `suite`, and returns whether that changed them.
bool update_ports(const json_tree& run, suite_result& suite);

/// The members of a host's JSON object that are strings.
facts facts_of(const host& end);

}  // namespace verbench::tools::results
