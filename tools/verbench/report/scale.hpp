#pragma once
// Maps values to positions on an axis, and chooses round values for its ticks.

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace verbench::tools::report {

struct tick {
  double value;
  std::string label;
};

class scale {
 public:
  /// From 0 to the first round value that is at least `high`.
  static scale linear(double high);
  /// From 0 to `high` itself.
  static scale linear_until(double high);
  /// Between the round values that enclose two positive ones.
  static scale logarithmic(double low, double high);
  /// Logarithmic, with ticks at powers of two.
  static scale of_sizes(double low_bytes, double high_bytes);
  /// Percentiles, from the median up. A value of N is the one that 1 in N samples exceed.
  static scale of_tail(double one_in);

  /// Returns 0 for the start of the axis and 1 for its end. Values beyond an end are clamped.
  [[nodiscard]] double place(double value) const;
  [[nodiscard]] bool reaches(double value) const { return value <= high_; }
  [[nodiscard]] std::span<const tick> ticks() const { return ticks_; }

 private:
  enum class spacing : bool { even, by_ratio };

  scale(spacing spaced, double low, double high, std::vector<tick> ticks)
      : spaced_(spaced), low_(low), high_(high), ticks_(std::move(ticks)) {}

  spacing spaced_;
  double low_;
  double high_;
  std::vector<tick> ticks_;
};

/// The percentile that 1 in N samples exceed, where N is 2 or a power of ten: "50%", "99.9%".
std::string percentile_name(double one_in);

}  // namespace verbench::tools::report
