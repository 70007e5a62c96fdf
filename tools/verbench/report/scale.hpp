#pragma once
// The axes of charts: where a value lies, and which values get ticks.

#include <string>
#include <vector>

namespace verbench::tools::report {

struct tick {
  double value;
  std::string label;
};

/// Maps values to positions on an axis, and chooses round values for its ticks.
struct scale {
  enum class spacing : bool { even, by_ratio };

  spacing spaced;
  double start;
  double end;
  std::vector<tick> ticks;

  /// From 0 to the first round value that is at least `high`.
  static scale linear(double high);
  /// Between the round values that enclose `low` and `high`, which must differ.
  static scale between(double low, double high);
  /// From 0 to `high` itself.
  static scale linear_until(double high);
  /// Between the round values that enclose two positive ones.
  static scale logarithmic(double low, double high);
  /// Logarithmic, with ticks at powers of two.
  static scale of_sizes(double low_bytes, double high_bytes);
  /// Percentiles, from the median up. A value of N is the one that 1 in N samples exceed.
  static scale of_tail(double one_in);
  /// From 0 to `seconds` after `unix_start_s`, with ticks at round times of day in UTC.
  static scale of_clock(double unix_start_s, double seconds);

  /// Returns 0 for the start of the axis and 1 for its end. Values beyond an end are clamped.
  [[nodiscard]] double place(double value) const;
  [[nodiscard]] bool reaches(double value) const { return value <= end; }
};

/// The percentile that 1 in N samples exceed, where N is 2 or a power of ten: "50%", "99.9%".
std::string percentile_name(double one_in);

}  // namespace verbench::tools::report
