#pragma once
// What has come of a suite so far. The table, the JSON and the JUnit file are made from this.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>

#include "results/model/result.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::results {

inline constexpr int exit_timed_out = 124;
inline constexpr int exit_not_found = 127;
inline constexpr int exit_skipped = static_cast<int>(failure::unsupported);

/// A row, over its rounds so far. The first round that does not pass is its last.
struct row_result {
  std::string name;
  row_kind kind = row_kind::command;
  std::vector<std::string> command;
  int status = 0;
  std::string reason{};       ///< One safe line, as is the next.
  std::string known_issue{};  ///< Whatever the status.
  std::string output{};       ///< The end of what the last round printed, as it came.
  std::chrono::duration<double> duration{};
  std::vector<std::string> runs{};  ///< A benchmark's JSON for each round, on one line.
  std::uint32_t rounds = 0;         ///< That have ended.

  [[nodiscard]] bool failed() const { return status != 0 && status != exit_skipped; }
  [[nodiscard]] bool fails_the_suite() const { return failed() && known_issue.empty(); }
  /// Another program may mean anything by the same code.
  [[nodiscard]] bool missed_a_limit() const {
    return status == static_cast<int>(failure::missed_limit) && kind != row_kind::command;
  }
  [[nodiscard]] std::string_view verdict() const {
    if (failed()) return "FAIL";
    return status == 0 ? "PASS" : "SKIP";
  }
};

struct suite_result {
  enum class state : std::uint8_t { running, interrupted, over };

  std::string suite;
  std::size_t planned_rows = 0;
  std::uint32_t rounds = 1;
  host local;
  std::optional<host> peer;
  std::vector<row_result> rows;
  state progress = state::running;
  std::optional<error> problem;  ///< Why the suite exits as it does, if not with 0.
  std::size_t unclear_rows = 0;  ///< Of the comparison with the baseline.

  /// A look at the port is a test only in a suite that has nothing else.
  [[nodiscard]] bool tested_nothing() const {
    const bool only_port_checks = std::ranges::all_of(
        rows, [](const row_result& row) { return row.kind == row_kind::port_check; });
    return std::ranges::all_of(rows, [&](const row_result& row) {
      return row.status == exit_skipped || row.status == exit_not_found ||
             (row.kind == row_kind::port_check && !only_port_checks);
    });
  }
};

/// Among several ports, only a run can tell which two reach each other. Returns whether those that
/// `run` used are others than the ledger had.
bool update_ports(const std::string& run, suite_result& suite);

/// Its layout is in docs/results.md.
std::string as_json(const suite_result& suite);
std::string as_junit(const suite_result& suite);

/// JSON without its white space. Empty if `text` is not JSON.
std::string compacted(std::string_view text);

/// By their keys in the JSON.
facts facts_of(const host& end);

}  // namespace verbench::tools::results
