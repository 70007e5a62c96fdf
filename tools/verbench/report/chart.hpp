#pragma once
// Generic line, bar and strip charts, drawn as HTML figures with inline SVG.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "report/numbers.hpp"
#include "report/scale.hpp"

namespace verbench::tools::report {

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
