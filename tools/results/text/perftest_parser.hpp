#pragma once
// Finds perftest's runs in the lines of one host, among any other terminal output.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "results/text/line.hpp"
#include "results/text/perftest_run.hpp"
#include "results/text/perftest_table.hpp"
#include "results/text/row_tracker.hpp"

namespace verbench::tools::results {

class perftest_parser {
 public:
  explicit perftest_parser(row_tracker& tracker) : tracker_(&tracker) {}

  static bool begins_run(words line) {
    return perftest_run::is_title(line) || perftest_table::is_heading(line);
  }

  /// Throws `error` at a damaged row, and at a row that could belong to either of two runs.
  void read(const text_line& line);
  /// Attaches the failure to the current run. Returns false if it cannot belong to one.
  bool take_failure(const failure_report& report);
  /// Ends the current run, if there is one. Throws as `read` does.
  void end_run();

  /// Complete after `end_run`.
  std::vector<perftest_run>& runs() { return runs_; }

 private:
  enum class stage : std::uint8_t {
    outside,
    banner,
    table,
    samples,  ///< Within the list of -U or -H, after which the heading comes again.
    closed,   ///< After the closing line of dashes.
  };

  /// The previous run, if it had not ended when the current run began.
  struct overlap {
    std::size_t line;
    bool had_heading;
    bool had_rows;
    bool is_other_end;  ///< A client and its server share the terminal.
  };

  /// The state of the current run.
  struct progress {
    perftest_parser::stage stage = stage::outside;
    std::optional<perftest_table> table{};
    std::optional<overlap> earlier{};
    std::size_t headings = 0;
    std::size_t lines_since_closing = 0;
    bool next_row_is_one_way = false;  ///< --report-both prints a row for each direction.
  };

  void read_title(const text_line& line);
  void read_heading(const text_line& line);
  void read_rule();
  void read_row(const text_line& line);
  void read_other(const text_line& line);
  [[nodiscard]] bool heading_continues_run() const;
  void merge_client_and_server();
  void check_not_interleaved();

  row_tracker* tracker_;
  std::vector<perftest_run> runs_;
  perftest_run next_;  ///< Collects the lines that precede the next run's title or table.
  progress current_;
};

/// Drops each server's run if its client's run is in the log too.
std::vector<logged_run> drop_server_copies(std::vector<perftest_run> runs, row_tracker& tracker);

}  // namespace verbench::tools::results
