#pragma once
// Finds perftest's runs in the lines of one host, among any other terminal output.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/model/result.hpp"
#include "results/text/line.hpp"
#include "results/text/logged_run.hpp"

namespace verbench::tools::results {

/// The heading of a table, which says how to read its rows.
class perftest_table {
 public:
  static bool is_heading(words line);
  /// Throws `error` at an unknown unit, and at cycles.
  explicit perftest_table(words heading);

  [[nodiscard]] test_kind kind() const { return kind_; }
  [[nodiscard]] bool is_of_flow_rules() const { return counts_ == 1; }
  /// How many numbers a row has.
  [[nodiscard]] std::size_t width() const { return counts_ + columns_.size() + other_columns_; }
  /// Throws `error` at a damaged row.
  [[nodiscard]] measurement read_row(const text_line& line, row_tracker& tracker) const;

 private:
  void convert_bandwidth(measurement& row, row_tracker& tracker) const;

  test_kind kind_ = test_kind::latency;
  std::size_t counts_ = 2;  ///< Any size, any service level, and the iterations.
  std::vector<figure> columns_;
  std::size_t other_columns_ = 0;  ///< Those of --cpu_util and --report-per-port.
  bool in_gigabits_ = false;
};

/// Throws `error`.
[[noreturn]] void throw_cycles_error(std::string_view cause = "the table is in cycles");

/// The settings of one run, from its command line, title and banner. Any part may be missing from
/// the text.
class perftest_run {
 public:
  static bool is_title(words line);
  static bool is_command(words line);

  /// Discards the settings from the command line, because the banner is about to give them.
  void read_title(const text_line& line);
  void read_command(words line);
  /// These two ignore lines that they do not recognise.
  void read_memory(const text_line& line);
  void read_banner(const text_line& line);

  /// For a run without a title, whose table is of `kind`.
  void begin_untitled(const text_line& heading, test_kind kind);
  /// raw_ethernet_burst_lat and raw_ethernet_fs_rate have one title, so only the table tells.
  void note_flow_rules();
  /// Names the test, once nothing more will be read.
  void name();
  /// Adds both sides' memory to the test and to its name.
  void add_memory();

  [[nodiscard]] test_kind kind() const { return kind_; }
  [[nodiscard]] bool has_rows() const { return !logged.test.measurements.empty(); }
  [[nodiscard]] bool posts_requests() const { return !option("tx_depth").empty(); }
  [[nodiscard]] bool is_bidirectional() const { return option("bidirectional") == "true"; }
  /// If false, the server repeats the client's figures or prints none.
  [[nodiscard]] bool server_has_own_figures() const;
  [[nodiscard]] bool is_burst_test() const { return mode_ == test_mode::bursts; }
  /// The server of a read or an atomic latency test prints no table, and that of bursts no row.
  [[nodiscard]] bool is_passive() const;

  logged_run logged;
  std::string title;  ///< Empty if the text has none.
  bool waited_for_client = false;
  /// The QPN and the PSN of each side's first QP.
  std::string local_qp;
  std::string remote_qp;
  /// The kinds of memory, as JSON spells them. Most logs do not show the peer's.
  std::string memory = "host";
  std::string peer_memory;
  /// From verbench's notices, in which each side names its peer's memory.
  std::map<role, std::string> memory_of_side;

 private:
  [[nodiscard]] std::string_view option(std::string_view key) const {
    return value_of(logged.test.options, key);
  }
  void read_flag(std::string_view flag, std::string_view value);
  [[nodiscard]] bool is_requester() const;
  void read_address(const text_line& line);
  void read_setting(std::string_view label, std::string_view value);

  test_kind kind_ = test_kind::latency;
  std::optional<verb_kind> verb_;
  test_mode mode_ = test_mode::plain;
  std::string_view gid_key_;  ///< The key in `logged.link` for a GID on the next line.
};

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
