#include "report/table.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/numbers.hpp"

namespace verbench::tools::report {
namespace {

/// Most cells are numbers, so they get no class, which keeps the page small.
std::string_view attribute_for(content held) {
  if (held == content::number) return "";
  return held == content::word ? R"( class="word")" : R"( class="prose")";
}

std::string cell_as_html(const cell& shown) {
  if (!shown.drawing.empty()) return shown.drawing;
  std::string text = html_text(shown.text);
  if (shown.style != cell_style::plain)
    text = fmt::format(R"(<span class="{}">{}</span>)", class_of(shown.style), text);
  if (shown.anchor.empty()) return text;
  return fmt::format(R"(<a href="#{}">{}</a>)", shown.anchor, text);
}

std::string cell_as_markdown(const cell& shown) {
  const std::string text = markdown_text(shown.text);
  const bool stands_out = shown.style == cell_style::bad || shown.style == cell_style::differs;
  return stands_out ? fmt::format("**{}**", text) : text;
}

}  // namespace

std::string_view class_of(cell_style style) {
  constexpr std::array names{"plain", "good", "bad", "doubtful", "quiet", "differs"};
  return names.at(static_cast<std::size_t>(style));
}

void table::drop_empty_columns() {
  for (std::size_t at = columns.size(); at-- > 0;) {
    const auto has_text = [&](const std::vector<cell>& cells) { return !cells[at].text.empty(); };
    if (std::ranges::any_of(rows, has_text)) continue;
    const auto offset = static_cast<std::ptrdiff_t>(at);
    columns.erase(columns.begin() + offset);
    for (std::vector<cell>& cells : rows) cells.erase(cells.begin() + offset);
  }
}

void table::cut_after(std::size_t most) {
  if (rows.size() <= most) return;
  const std::size_t others = rows.size() - most;
  rows.resize(most);
  const auto prose = std::ranges::find(columns, content::prose, &column::holds) - columns.begin();
  rows.emplace_back(columns.size()).at(static_cast<std::size_t>(prose)).text =
      "and " + count_of(others, "other");
}

std::string as_html(const table& shown) {
  if (shown.rows.empty()) return {};
  std::string html = R"(<div class="table"><table><thead><tr>)";
  for (const column& each : shown.columns)
    html += fmt::format("<th{}>{}</th>", attribute_for(each.holds), html_text(each.title));
  html += "</tr></thead><tbody>\n";
  for (const std::vector<cell>& cells : shown.rows) {
    html += "<tr>";
    for (std::size_t at = 0; at < cells.size(); ++at) {
      html += fmt::format("<td{}>{}</td>", attribute_for(shown.columns[at].holds),
                          cell_as_html(cells[at]));
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string as_markdown(const table& shown) {
  if (shown.rows.empty()) return {};
  std::string text;
  for (const column& each : shown.columns) text += fmt::format("| {} ", markdown_text(each.title));
  text += "|\n";
  for (const column& each : shown.columns) text += each.holds == content::number ? "|--:" : "|---";
  text += "|\n";
  for (const std::vector<cell>& cells : shown.rows) {
    for (const cell& each : cells) text += fmt::format("| {} ", cell_as_markdown(each));
    text += "|\n";
  }
  return text;
}

}  // namespace verbench::tools::report
