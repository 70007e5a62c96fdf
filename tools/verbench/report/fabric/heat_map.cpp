#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_label_length = 32;
constexpr int label_pitch = 14;

std::string_view class_for(heat level) {
  constexpr std::array names{"none", "unmeasured", "calm", "warm", "hot", "burning", "failed"};
  return names.at(static_cast<std::size_t>(level));
}

/// In whole pixels, with the origin at the corner of the first cell.
struct heat_layout {
  int count;
  int pitch;
  int side = count * pitch;
  int label_room = 0;

  explicit heat_layout(std::span<const heat_label> labels)
      : count(static_cast<int>(labels.size())), pitch(std::min(64, 896 / count)) {
    constexpr int character_width = 7;
    for (const heat_label& label : labels) {
      const auto length = static_cast<int>(std::min(label.text.size(), max_label_length + 1));
      label_room = std::max(label_room, (length + 4) * character_width);
    }
  }

  [[nodiscard]] int start_of(std::size_t index) const { return static_cast<int>(index) * pitch; }
  [[nodiscard]] double middle_of(std::size_t index) const {
    return start_of(index) + (pitch / 2.0);
  }
};

/// The fill patterns for failed and unmeasured cells, sized to one symbol for each cell.
std::string fill_patterns(int pitch) {
  return fmt::format(
      "<style>.failed {{ fill: url(#failed); }} .unmeasured {{ fill: url(#unmeasured); }}</style>"
      R"(<defs><pattern id="failed" width="{0}" height="{0}" patternUnits="userSpaceOnUse" viewBox="0 0 10 10">)"
      R"(<path d="M0 0h10v10H0z" fill="#1b2430"/>)"
      R"(<path d="M3 3l4 4M7 3l-4 4" stroke="#fff" stroke-width="{1:.2f}"/></pattern>)"
      R"(<pattern id="unmeasured" width="{0}" height="{0}" patternUnits="userSpaceOnUse">)"
      R"(<circle cx="{2:g}" cy="{2:g}" r="{3:g}" fill="#98a2b0"/></pattern></defs>)",
      pitch, std::max(0.6, 10.0 / pitch), pitch / 2.0, pitch < label_pitch ? 0.8 : 1.8);
}

/// Equal neighbours without a tooltip share a rectangle, which keeps a large healthy map small.
std::string draw_heat_row(const heat_layout& layout, std::size_t row,
                          std::span<const heat_cell> cells) {
  std::string svg;
  for (std::size_t first = 0, end = 1; first < cells.size(); first = end++) {
    const heat_cell& one = cells[first];
    while (one.tip.empty() && end < cells.size() && cells[end].level == one.level &&
           cells[end].tip.empty())
      ++end;
    svg += fmt::format(R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}">{}</rect>)",
                       class_for(one.level), layout.start_of(first), layout.start_of(row),
                       layout.start_of(end - first), layout.pitch,
                       one.tip.empty() ? "" : fmt::format("<title>{}</title>", html_text(one.tip)));
    if (one.text.empty()) continue;
    svg += fmt::format(R"(<text class="in-cell{}" x="{:g}" y="{:g}">{}</text>)",
                       one.level == heat::very_slow ? " on-dark" : "", layout.middle_of(first),
                       layout.middle_of(row), html_text(one.text));
  }
  return svg + '\n';
}

std::string draw_grid_lines(const heat_layout& layout) {
  const int step = layout.pitch * (layout.pitch < label_pitch ? 8 : 1);
  std::string path;
  for (int at = step; at < layout.side; at += step)
    path += fmt::format("M0 {0}h{1}M{0} 0v{1}", at, layout.side);
  return fmt::format(R"(<path class="seam" d="{0}"/><path class="edge" d="M0 0h{1}v{1}H0z"/>)",
                     path, layout.side);
}

std::string draw_marks(const heat_layout& layout, const heat_map& map) {
  // Draw the frame outside a small cell, so that it is visible and does not cover the cell.
  const int margin = layout.pitch < label_pitch ? 5 : 0;
  const std::size_t count = map.labels.size();
  std::string svg;
  for (std::size_t at = 0; at < map.cells.size(); ++at) {
    if (!map.cells[at].marked) continue;
    svg += fmt::format(R"(<rect class="mark" x="{0}" y="{1}" width="{2}" height="{2}" rx="3"/>)",
                       layout.start_of(at % count) - margin, layout.start_of(at / count) - margin,
                       layout.pitch + (2 * margin));
  }
  return svg;
}

/// Shows the marked labels first, and then evenly spaced labels wherever they fit.
std::vector<bool> labels_to_show(const heat_layout& layout, std::span<const heat_label> labels) {
  const auto apart = static_cast<std::size_t>((label_pitch + layout.pitch - 1) / layout.pitch);
  const std::size_t stride = apart == 1 ? 1 : 4;
  std::vector<bool> shown(labels.size());
  const auto show_if_room = [&](std::size_t at) {
    for (std::size_t near = at - std::min(at, apart - 1);
         near < std::min(at + apart, labels.size()); ++near) {
      if (shown[near]) return;
    }
    shown[at] = true;
  };
  for (std::size_t at = 0; at < labels.size(); ++at) {
    if (labels[at].marked) show_if_room(at);
  }
  for (std::size_t at = 0; at < labels.size(); at += stride) show_if_room(at);
  return shown;
}

std::string draw_labels(const heat_layout& layout, std::span<const heat_label> labels) {
  const std::vector<bool> shown = labels_to_show(layout, labels);
  std::string svg;
  for (std::size_t at = 0; at < labels.size(); ++at) {
    if (!shown[at]) continue;
    const bool marked = labels[at].marked;
    svg += fmt::format(
        R"svg(<text class="row{0}" x="-8" y="{1:g}">{2}{3}</text>)svg"
        R"svg(<text class="column{0}" transform="translate({1:g} -8) rotate(-90)">{4}{2}</text>)svg",
        marked ? " marked" : "", layout.middle_of(at),
        html_text(legible(labels[at].text, max_label_length)), marked ? " ►" : "",
        marked ? "◄ " : "");
  }
  return svg;
}

std::string heat_legend(const heat_map& map) {
  std::string items;
  for (const auto& [level, value] : map.legend) {
    std::string_view sign;
    if (level == heat::failed) sign = "×";
    if (level == heat::unmeasured) sign = "·";
    items +=
        fmt::format(R"(<li><i class="{}">{}</i>{}</li>)", class_for(level), sign, html_text(value));
  }
  if (map.meaning_of_marks.empty()) return items;
  return items + fmt::format(R"(<li><i class="mark"></i>{}</li>)", html_text(map.meaning_of_marks));
}

}  // namespace

std::string as_html(const heat_map& map) {
  const std::size_t count = map.labels.size();
  if (count == 0) return {};
  const heat_layout layout(map.labels);
  std::string svg = fill_patterns(layout.pitch);
  for (std::size_t row = 0; row < count; ++row)
    svg += draw_heat_row(layout, row, std::span(map.cells).subspan(row * count, count));
  svg += draw_grid_lines(layout) + draw_marks(layout, map) + draw_labels(layout, map.labels);
  svg += fmt::format(
      R"svg(<text class="x-title" x="{0}" y="{1}">{2}</text>)svg"
      R"svg(<text class="x-title" transform="translate({1} {0}) rotate(-90)">{3}</text>)svg",
      layout.side / 2, -layout.label_room, html_text(map.across), html_text(map.down));
  const int margin = layout.label_room + label_pitch;
  return fmt::format(
      "<figure class=\"heat\"><figcaption><b>{0}</b> <span>{1}</span></figcaption>\n"
      "<ul class=\"legend\">{2}</ul>\n"
      "<svg viewBox=\"{3} {3} {4} {4}\" style=\"max-width: {4}px\" role=\"img\" "
      "aria-label=\"{0}\">\n{5}</svg></figure>\n",
      html_text(map.heading.title),
      html_text(fmt::format("{}", fmt::join(map.heading.remarks, " · "))), heat_legend(map),
      -margin, margin + layout.side + 8, svg);
}

}  // namespace verbench::tools::report
