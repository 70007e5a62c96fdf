#pragma once
// Finds OSU's and IMB's tables, verbench-mpi's included, in the lines of one host.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"
#include "results/text/line.hpp"
#include "results/text/logged_run.hpp"
#include "results/text/mpi_table.hpp"
#include "results/text/row_tracker.hpp"

namespace verbench::tools::results {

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
void name_osu_tests(std::vector<logged_run>& runs);

// mpi_names.cpp: from the titles of tables to the test names in verbench-mpi's JSON.

/// Sets `program`, and any option "memory", from the words between "OSU" and "Test".
void read_osu_title(words title, saved_test& test);

/// Sets `program` and `variant`. `options` must be set already. IMB-EXT and IMB-RMA both have an
/// Accumulate test, and only IMB-RMA's shows a bandwidth.
void name_imb_test(std::string_view benchmark, bool shows_bandwidth, saved_test& test);

}  // namespace verbench::tools::results
