#pragma once
// The heading of one of perftest's tables, which says how to read its rows.

#include <cstddef>
#include <string_view>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/model/result.hpp"
#include "results/text/line.hpp"
#include "results/text/row_tracker.hpp"

namespace verbench::tools::results {

class perftest_table {
 public:
  static bool is_heading(words line);
  /// Throws `error` at an unknown unit, and at cycles.
  explicit perftest_table(words heading);

  [[nodiscard]] test_kind kind() const { return kind_; }
  /// How many numbers a row has.
  [[nodiscard]] std::size_t width() const { return counts_ + columns_.size() + other_columns_; }
  /// Throws `error` at a damaged row.
  [[nodiscard]] measurement read_row(const text_line& line, row_tracker& tracker) const;

 private:
  void convert_bandwidth(measurement& row, row_tracker& tracker) const;

  test_kind kind_ = test_kind::latency;
  std::size_t counts_ = 2;  ///< The size, any service level, and the iterations.
  std::vector<figure> columns_;
  std::size_t other_columns_ = 0;  ///< Those of --cpu_util and --report-per-port.
  bool in_gigabits_ = false;
};

/// Throws `error`.
[[noreturn]] void throw_cycles_error(std::string_view cause = "the table is in cycles");

}  // namespace verbench::tools::results
