#pragma once
// Generic line and bar charts, drawn as HTML figures with inline SVG.

#include <cstddef>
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

struct line_chart {
  caption heading;
  axis x;
  axis y;
  std::vector<series> lines;
  std::vector<reference> references{};
};

struct bar {
  std::string name;
  std::size_t pen;
  value_range length;  ///< Its range is drawn as a whisker.
};

struct bar_chart {
  caption heading;
  axis x;
  std::vector<bar> bars;
  std::vector<reference> references{};
};

std::string as_html(const line_chart& chart);
std::string as_html(const bar_chart& chart);

}  // namespace verbench::tools::report
