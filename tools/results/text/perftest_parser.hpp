#pragma once
// Finds perftest's runs in the lines of one host, among whatever else its terminal showed.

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

  /// Throws `error` at a damaged row, and where it cannot tell whose a row is.
  void read(const text_line& line);
  /// Whether there is a run that it can be about.
  bool take_failure(const failure_report& report);
  /// No more of the current run will come. Throws as `read` does.
  void end_run();

  /// After `end_run`.
  std::vector<perftest_run>& runs() { return runs_; }

 private:
  enum class stage : std::uint8_t {
    outside,
    banner,
    table,
    samples,  ///< Within the list of -U or -H, after which the heading comes again.
    closed,   ///< By a rule.
  };

  /// The run before this one, if that had not ended when this one began.
  struct overlap {
    std::size_t line;
    bool had_heading;
    bool had_rows;
    bool is_other_end;  ///< A client and its server share the terminal.
  };

  /// What is known only of the current run.
  struct progress {
    perftest_parser::stage stage = stage::outside;
    std::optional<perftest_table> table{};
    std::optional<overlap> earlier{};
    std::size_t headings = 0;
    std::size_t lines_since_closing = 0;
    bool next_row_is_one_way = false;  ///< Of --report-both.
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
  perftest_run next_;  ///< What has been printed ahead of its title or its table.
  progress current_;
};

/// The runs of all hosts, without those of servers whose clients' figures are there.
std::vector<logged_run> drop_server_copies(std::vector<perftest_run> runs, row_tracker& tracker);

}  // namespace verbench::tools::results
