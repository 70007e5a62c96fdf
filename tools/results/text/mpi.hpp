#pragma once
// Finds OSU's and IMB's tables, verbench-mpi's included, in the lines of one host.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/model/result.hpp"
#include "results/text/line.hpp"
#include "results/text/logged_run.hpp"

namespace verbench::tools::results {

/// The heading of a table, which says how to read its rows.
class mpi_table {
 public:
  enum class column : std::uint8_t {
    size,
    iterations,
    group,
    time,
    slowest_time,
    megabytes,
    messages,
    validation,
    other,
  };

  static bool is_heading(const text_line& line);
  /// Throws `error` unless it knows every column.
  explicit mpi_table(const text_line& heading);

  [[nodiscard]] bool has(column wanted) const;
  [[nodiscard]] test_kind kind() const {
    return has(column::megabytes) ? test_kind::bandwidth : test_kind::latency;
  }
  /// Whether the line begins as a row does, and whether it has all of a row's columns.
  [[nodiscard]] bool begins_as_row(words line) const;
  [[nodiscard]] bool is_whole_row(words line) const;
  /// Adds the row to `run`. Throws `error` if it is damaged.
  void read_row(const text_line& line, logged_run& run, row_tracker& tracker);

 private:
  void set_bandwidth(double megabytes, double us, logged_run& run, row_tracker& tracker);

  std::vector<column> columns_;
  bool is_imb_;
  bool has_binary_megabytes_ = false;
};

class mpi_parser {
 public:
  explicit mpi_parser(row_tracker& tracker) : tracker_(&tracker) {}

  static bool begins_run(const text_line& line);

  /// Throws `error` at a damaged row, and at a row that could belong to either of two runs.
  void read(const text_line& line);
  /// Attaches the failure to the current run. Returns false if it cannot belong to one.
  bool take_failure(const failure_report& report);
  /// Ends the current run, if there is one. Throws as `read` does.
  void end_run();

  /// Complete after `end_run`.
  std::vector<logged_run>& runs() { return runs_; }

 private:
  struct current_run {
    logged_run logged{};
    std::string imb_benchmark{};
    std::optional<mpi_table> table{};
    bool after_other_text = false;  ///< Since the heading or the last row.
  };

  void begin_run(const text_line& line);
  void read_heading(const text_line& line);
  void read_comment(const text_line& line);
  void read_row(const text_line& line);
  void read_start_time(const text_line& line);

  row_tracker* tracker_;
  std::vector<logged_run> runs_;
  std::optional<current_run> current_;
  bool awaits_finalize_ = false;  ///< IMB has listed its tests, and will print a closing line.
};

/// Names OSU's tests. Adds the datatype and the window if the runs of one test differ in them.
/// Also sets their memory.
void name_osu_tests(std::vector<logged_run>& runs);

}  // namespace verbench::tools::results
