#pragma once
// The heading of one of OSU's or IMB's tables, which says how to read its rows.

#include <cstdint>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/text/line.hpp"
#include "results/text/logged_run.hpp"
#include "results/text/row_tracker.hpp"

namespace verbench::tools::results {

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

}  // namespace verbench::tools::results
