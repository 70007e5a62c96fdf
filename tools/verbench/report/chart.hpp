#pragma once
// Generic line, bar and strip charts, drawn as HTML figures with inline SVG.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "report/numbers.hpp"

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

/// A pen is a colour, a dash pattern and a marker, so lines never differ in colour alone.
inline constexpr std::size_t pen_count = 16;

struct caption {
  std::string title;
  std::vector<std::string> remarks{};
};

struct axis {
  std::string title;
  scale along;
};

/// A reference line, such as the line rate. If it is off the axis, it appears only in the legend.
struct reference {
  double value;
  std::string name;
};

struct point {
  double x;
  value_range y;      ///< Its range is drawn as a band, or as a whisker if it is the only point.
  std::string tip{};  ///< Only a point with a tooltip has a marker.
};

struct series {
  std::string name;
  std::size_t pen;
  std::vector<point> points;
};

/// Whether any point has a range.
bool has_range(const series& line);

struct bar {
  std::string name;
  std::size_t pen;
  value_range length;  ///< Its range is drawn as a whisker.
};

/// A part of the x axis. However short it is, it is drawn wide enough to be seen.
struct stretch {
  double from;
  double to;
  double height = 1;  ///< From 0 to 1, in a strip.
  std::string tip{};
};

/// A named set of stretches: one row of a strip chart, or the shaded parts of a line chart.
struct strip {
  std::string name{};
  std::vector<stretch> stretches{};
  bool is_alarming = true;
};

/// `levels` are drawn across the chart, and `marks` and `shaded` from its top to its bottom.
std::string line_chart(const caption& heading, const axis& across, const axis& upward,
                       std::span<const series> lines, std::span<const reference> levels,
                       std::span<const reference> marks = {}, const strip& shaded = {});
/// Its x axis lines up with that of a line chart.
std::string strip_chart(const caption& heading, const axis& across, std::span<const strip> strips);
std::string bar_chart(const caption& heading, const axis& across, std::span<const bar> bars,
                      std::span<const reference> levels);

}  // namespace verbench::tools::report
