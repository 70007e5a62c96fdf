#include "report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"

namespace verbench::tools::report {
namespace {

constexpr double chart_width = 520;
constexpr double plot_bottom = 240;
constexpr double room_below_axis = 44;

constexpr std::array pen_colours{"#0b66b3", "#d9600b", "#0b8a62", "#b0458f",
                                 "#6b4fc2", "#a87b00", "#1497b8", "#4a5562"};
constexpr std::array pen_dashes{"none", "7 3", "2 3", "9 3 2 3"};
/// Pens 0 to 7 use these filled, and pens 8 to 15 use them hollow.
constexpr std::array pen_markers{
    "M-3 0a3 3 0 0 0 6 0a3 3 0 0 0-6 0",                          // Circle
    "M-2.7-2.7h5.4v5.4h-5.4z",                                    // Square
    "M0-3.9l3.6 6.4h-7.2z",                                       // Triangle, up
    "M0-3.9l3.9 3.9-3.9 3.9-3.9-3.9z",                            // Diamond
    "M0 3.9l3.6-6.4h-7.2z",                                       // Triangle, down
    "M-1.2-4h2.4v2.8h2.8v2.4h-2.8v2.8h-2.4v-2.8h-2.8v-2.4h2.8z",  // Cross
    "M3.9 0l-6.4 3.6v-7.2z",                                      // Triangle, right
    "M-3.2-3.4h6.4l-6.4 6.8h6.4z",                                // Hourglass
};
static_assert(2 * pen_markers.size() == pen_count);

/// The rectangle that the values are drawn in.
struct plot_area {
  double left;
  double right;
  double top;
  double bottom;

  [[nodiscard]] double x(const axis& across, double value) const {
    return left + (across.along.place(value) * (right - left));
  }
  [[nodiscard]] double y(const axis& upward, double value) const {
    return bottom - (upward.along.place(value) * (bottom - top));
  }
};

constexpr plot_area line_area{
    .left = 58, .right = chart_width - 28, .top = 30, .bottom = plot_bottom};

std::string svg_line(std::string_view kind, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", kind,
                     x1, y1, x2, y2);
}

std::string svg_text(std::string_view kind, double x, double y, std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", kind, x, y,
                     html_text(text));
}

std::string svg_marker(std::size_t pen, double x, double y, std::string_view tip) {
  return fmt::format(
      R"svg(<path class="{}" transform="translate({:.1f} {:.1f})" d="{}">{}</path>)svg",
      pen < pen_markers.size() ? "filled" : "hollow", x, y,
      pen_markers.at(pen % pen_markers.size()),
      tip.empty() ? "" : fmt::format("<title>{}</title>", html_text(tip)));
}

std::string svg_curve(std::size_t pen, std::string_view corners) {
  return fmt::format(R"(<polyline stroke-dasharray="{}" points="{}"/>)",
                     pen_dashes.at(pen % pen_dashes.size()), corners);
}

std::string in_colour(std::size_t pen, std::string_view shapes) {
  return fmt::format("<g color=\"{}\">{}</g>\n", pen_colours.at(pen % pen_colours.size()), shapes);
}

std::string draw_x_axis(const plot_area& area, const axis& across) {
  std::string svg;
  for (const tick& each : across.along.ticks) {
    const double x = area.x(across, each.value);
    svg += svg_line("grid", x, area.top, x, area.bottom);
    svg += svg_text("x", x, area.bottom + 17, each.label);
  }
  svg += svg_line("base", area.left, area.bottom, area.right, area.bottom);
  return svg + svg_text("x-title", (area.left + area.right) / 2, area.bottom + 37, across.title);
}

std::string draw_y_axis(const plot_area& area, const axis& upward) {
  std::string svg;
  for (const tick& each : upward.along.ticks) {
    const double y = area.y(upward, each.value);
    svg += svg_line("grid", area.left, y, area.right, y);
    svg += svg_text("y", area.left - 7, y, each.label);
  }
  return svg + svg_text("y-title", area.left - 7, area.top - 16, upward.title);
}

std::string draw_series(const plot_area& area, const axis& across, const axis& upward,
                        const series& line) {
  const auto corners = [&](double value_range::* edge) {
    std::vector<std::string> found;
    found.reserve(line.points.size());
    for (const point& each : line.points) {
      found.push_back(
          fmt::format("{:.1f},{:.1f}", area.x(across, each.x), area.y(upward, each.y.*edge)));
    }
    return found;
  };

  std::string svg;
  if (line.points.size() == 1 && has_range(line)) {
    const point& only = line.points.front();
    const double x = area.x(across, only.x);
    svg += svg_line("whisker", x, area.y(upward, only.y.low), x, area.y(upward, only.y.high));
  } else if (has_range(line)) {
    const std::vector<std::string> lower = corners(&value_range::low);
    svg += fmt::format(R"(<polygon points="{} {}"/>)", fmt::join(corners(&value_range::high), " "),
                       fmt::join(lower.rbegin(), lower.rend(), " "));
  }
  svg += svg_curve(line.pen, fmt::format("{}", fmt::join(corners(&value_range::middle), " ")));
  for (const point& each : line.points) {
    if (each.tip.empty()) continue;
    svg += svg_marker(line.pen, area.x(across, each.x), area.y(upward, each.y.middle),
                      fmt::format("{}, {}", legible(line.name, 80), each.tip));
  }
  return in_colour(line.pen, svg);
}

/// The marks must be in rising order. A name goes one line lower if it would run into the last.
std::string draw_marks(const plot_area& area, const axis& across,
                       std::span<const reference> marks) {
  constexpr double character_width = 6.5;
  constexpr double line_height = 14;
  std::string svg;
  double y = area.top - 8;
  double taken_until = 0;
  for (const reference& mark : marks) {
    const double x = area.x(across, mark.value);
    const double width = character_width * static_cast<double>(mark.name.size());
    const double left = std::clamp(x - (width / 2), area.left, chart_width - width);
    if (left < taken_until) y += line_height;
    taken_until = left + width;
    svg += svg_line("moment", x, y + 4, x, area.bottom);
    svg += svg_text("moment-name", left + (width / 2), y, mark.name);
  }
  return svg;
}

/// Draws a bar with its label above it, centred in `band`.
std::string draw_bar(const plot_area& band, const axis& across, const bar& one) {
  constexpr double label_height = 16;
  const double thickness = std::min(34.0, (band.bottom - band.top - label_height) * 0.6);
  const double middle = (band.top + label_height + band.bottom) / 2;
  const double top = middle - (thickness / 2);
  const value_range& length = one.length;
  std::string svg =
      fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)", band.left, top,
                  band.x(across, length.middle) - band.left, thickness);
  if (length.low < length.high) {
    svg += svg_line("whisker on-bar", band.x(across, length.low), middle,
                    band.x(across, length.high), middle);
  }
  const std::string label =
      fmt::format("{}: {} {}", legible(one.name, 60), rounded(length.middle), across.title);
  return in_colour(one.pen, svg) + svg_text("bar-name", band.left + 4, top - 5, label);
}

/// Stretches with no tooltip share one path, which keeps the page small.
std::string draw_strip(const plot_area& band, const axis& across, const strip& one) {
  constexpr double least_size = 2;
  const std::string_view kind = one.is_alarming ? "alarm" : "activity";
  std::string svg;
  std::string shared;
  for (const stretch& each : one.stretches) {
    const double left = band.x(across, each.from);
    const std::string outline =
        fmt::format("M{0:.1f} {1:.0f}h{2:.1f}v-{3:.0f}h-{2:.1f}z", left, band.bottom,
                    std::max(least_size, band.x(across, each.to) - left),
                    std::max(least_size, each.height * (band.bottom - band.top)));
    if (each.tip.empty()) {
      shared += outline;
    } else {
      svg += fmt::format(R"(<path class="{}" d="{}"><title>{}</title></path>)", kind, outline,
                         html_text(each.tip));
    }
  }
  return shared.empty() ? svg : svg + fmt::format(R"(<path class="{}" d="{}"/>)", kind, shared);
}

std::string legend_item(std::string_view swatch, std::string_view name) {
  return fmt::format(R"(<li><svg viewBox="0 0 34 10" aria-hidden="true">{}</svg>{}</li>)", swatch,
                     html_text(name));
}

std::string legend_of(const axis& measure, std::span<const reference> levels) {
  std::string items;
  for (const reference& level : levels) {
    items += measure.along.reaches(level.value)
                 ? legend_item(svg_line("reference", 0, 5, 34, 5), level.name)
                 : fmt::format("<li>{}, off the scale</li>", html_text(level.name));
  }
  return items;
}

std::string as_figure(const caption& heading, const plot_area& area, std::string_view svg,
                      std::string_view legend) {
  return fmt::format(
      "<figure><figcaption><b>{0}</b> <span>{1}</span></figcaption>\n"
      "<svg viewBox=\"0 0 {2:g} {3:g}\" role=\"img\" aria-label=\"{0}\">\n{4}</svg>\n"
      "<ul class=\"legend\">{5}</ul></figure>\n",
      html_text(heading.title), html_text(fmt::format("{}", fmt::join(heading.remarks, " · "))),
      chart_width, area.bottom + room_below_axis, svg, legend);
}

}  // namespace

bool has_range(const series& line) {
  return std::ranges::any_of(line.points,
                             [](const point& each) { return each.y.low < each.y.high; });
}

std::string line_chart(const caption& heading, const axis& across, const axis& upward,
                       std::span<const series> lines, std::span<const reference> levels,
                       std::span<const reference> marks, const strip& shaded) {
  constexpr plot_area area = line_area;
  std::string svg =
      draw_y_axis(area, upward) + draw_x_axis(area, across) + draw_strip(area, across, shaded);
  for (const reference& level : levels) {
    const double y = area.y(upward, level.value);
    if (upward.along.reaches(level.value))
      svg += svg_line("reference", area.left, y, area.right, y);
  }
  // The first line matters most, so it is drawn over the others.
  for (std::size_t at = lines.size(); at-- > 0;)
    svg += draw_series(area, across, upward, lines[at]);
  svg += draw_marks(area, across, marks);
  std::string legend;
  for (const series& line : lines) {
    const std::string swatch = svg_curve(line.pen, "0,5 34,5") + svg_marker(line.pen, 17, 5, "");
    legend += legend_item(in_colour(line.pen, swatch), line.name);
  }
  if (!shaded.stretches.empty())
    legend += legend_item(R"(<path class="alarm" d="M9 0h16v10h-16z"/>)", shaded.name);
  return as_figure(heading, area, svg, legend + legend_of(upward, levels));
}

std::string strip_chart(const caption& heading, const axis& across, std::span<const strip> strips) {
  constexpr double label_height = 19;
  constexpr double pitch = 32;
  plot_area area = line_area;
  area.top = 0;
  area.bottom = pitch * static_cast<double>(strips.size());
  std::string svg = draw_x_axis(area, across);
  plot_area band = area;
  band.bottom = 0;
  for (const strip& each : strips) {
    band.top = band.bottom + label_height;
    band.bottom += pitch;
    svg += svg_line("base", area.left, band.bottom, area.right, band.bottom);
    svg += svg_text("bar-name", area.left, band.top - 3, legible(each.name, 72));
    svg += draw_strip(band, across, each);
  }
  return as_figure(heading, area, svg, "");
}

std::string bar_chart(const caption& heading, const axis& across, std::span<const bar> bars,
                      std::span<const reference> levels) {
  constexpr double min_pitch = 38;
  const auto count = static_cast<double>(bars.size());
  const plot_area area{.left = 14,
                       .right = chart_width - 28,
                       .top = 8,
                       .bottom = std::max(plot_bottom, 8 + (min_pitch * count))};
  std::string svg = draw_x_axis(area, across);
  for (const reference& level : levels) {
    const double x = area.x(across, level.value);
    if (across.along.reaches(level.value))
      svg += svg_line("reference", x, area.top, x, area.bottom);
  }
  plot_area band = area;
  for (const bar& each : bars) {
    band.bottom = band.top + ((area.bottom - area.top) / count);
    svg += draw_bar(band, across, each);
    band.top = band.bottom;
  }
  return as_figure(heading, area, svg, legend_of(across, levels));
}

}  // namespace verbench::tools::report
