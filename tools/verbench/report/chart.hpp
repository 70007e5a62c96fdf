#pragma once
// Charts as data, and as HTML figures with inline SVG. They know nothing of benchmarks.

#include <cstddef>
#include <string>
#include <vector>

#include "report/numbers.hpp"
#include "report/scale.hpp"

namespace verbench::tools::report {

/// Each pen has a marker of its own, so colour is never all that tells two lines apart.
inline constexpr std::size_t pen_count = 16;

struct caption {
  std::string title;
  std::vector<std::string> remarks{};
};

struct axis {
  std::string title;
  scale along;
};

/// A level to measure the values against. If it is beyond the axis, only the legend has it.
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

/// Whether any of its points has one.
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
