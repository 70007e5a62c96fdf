#include "results/text/row_tracker.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/text/line.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_rows = 4'000'000;
/// Further ranges go to another note, because the HTML report truncates long text.
constexpr std::size_t max_ranges_in_note = 30;
constexpr std::size_t max_quote_length = 100;

struct note {
  std::size_t first_line;
  std::string text;
};

void add_notes(std::vector<std::size_t> lines, std::string_view text, std::vector<note>& notes) {
  std::ranges::sort(lines);
  for (std::size_t at = 0; at < lines.size();) {
    const std::size_t first = lines[at];
    std::vector<std::string> ranges;
    for (; at < lines.size() && ranges.size() < max_ranges_in_note; ++at) {
      const std::size_t from = lines[at];
      while (at + 1 < lines.size() && lines[at + 1] <= lines[at] + 1) ++at;
      ranges.push_back(from == lines[at] ? fmt::to_string(from)
                                         : fmt::format("{}-{}", from, lines[at]));
    }
    notes.push_back({first, fmt::format("line{} {}: {}", lines[at - 1] == first ? "" : "s",
                                        fmt::join(ranges, ", "), text)});
  }
}

}  // namespace

void row_tracker::saw_row(std::size_t line, std::string_view text) {
  if (rows_.size() == max_rows)
    throw_usage(fmt::format("there are more rows than the limit of {}", max_rows));
  rows_.emplace_hint(rows_.end(), line, text);
}

std::vector<std::string> row_tracker::notes(std::span<const saved_test> tests) const {
  std::multimap<std::size_t, std::string_view> unused = rows_;
  for (const saved_test& test : tests) {
    for (const measurement& used : test.measurements) {
      if (const auto row = unused.find(used.line); row != unused.end()) unused.erase(row);
    }
  }

  std::map<std::string_view, std::vector<std::size_t>> by_reason;
  for (const auto& [line, why] : reasons_) by_reason[why].push_back(line);
  for (const auto& [line, text] : unused) {
    if (!reasons_.contains(line))
      by_reason["figures outside any table that can be read"].push_back(line);
  }

  std::vector<note> found;
  for (const auto& [why, lines] : by_reason) {
    std::string text = fmt::format("left out, as {}", why);
    if (const auto row = unused.find(lines.front()); row != unused.end()) {
      text += fmt::format(" ({}'{}')", lines.size() == 1 ? "" : "such as ",
                          plain_text(row->second).substr(0, max_quote_length));
    }
    add_notes(lines, text, found);
  }
  for (const auto& [text, lines] : notes_) add_notes(lines, text, found);

  std::ranges::sort(found, {},
                    [](const note& each) { return std::tie(each.first_line, each.text); });
  std::vector<std::string> texts;
  texts.reserve(found.size());
  for (note& each : found) texts.push_back(std::move(each.text));
  return texts;
}

}  // namespace verbench::tools::results
