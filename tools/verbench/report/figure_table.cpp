#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "report/numbers.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

struct figure_column {
  std::string_view title;
  figure which;
  double factor = 1;
  double value_range::* shown = &value_range::middle;
};

constexpr auto figure_columns = std::to_array<figure_column>({
    {"Min, µs", figure::min_us, 1, &value_range::low},
    {"Median, µs", figure::median_us},
    {"Mean, µs", figure::mean_us},
    {"99%, µs", figure::p99_us},
    {"99.9%, µs", figure::p99_9_us},
    {"Max, µs", figure::max_us, 1, &value_range::high},
    {"Deviation, µs", figure::stdev_us},
    {"Average, Gb/s", figure::gbps},
    {"Peak, Gb/s", figure::peak_gbps},
    {"Line rate, %", figure::share_of_line_rate, 100},
    {"Message rate, Mpps", figure::messages_per_s, 1e-6},
});

cell figure_cell(const size_rounds& one, const figure_column& wanted) {
  const auto value = one[wanted.which];
  return {value ? rounded((*value).*wanted.shown * wanted.factor) : ""};
}

cell losses_in(const size_rounds& one) {
  double lost = 0;
  for (const results::measurement* each : one.rounds) lost += (*each)[figure::lost].value_or(0);
  return lost > 0 ? cell{compact_number(lost), cell_style::bad} : cell{};
}

std::string range_of(const size_rounds& one, figure typical_latency) {
  const auto latency = one[typical_latency];
  const auto value = latency ? latency : one[figure::gbps];
  if (!value || one.rounds.size() < 2) return {};
  return fmt::format("{} to {} {} in {}", rounded(value->low), rounded(value->high),
                     latency ? "µs" : "Gb/s", count_of(one.rounds.size(), "round"));
}

}  // namespace

table figure_table(const grouped_results& all, const test_group& test) {
  table made{{{"Size", content::number}, {"File"}, {"Iterations", content::number}}};
  for (const figure_column& each : figure_columns)
    made.columns.push_back({std::string(each.title), content::number});
  made.columns.push_back({"Lost", content::number});
  made.columns.push_back({"Rounds", content::number});

  // Sort by size, so that the files' rows for one size are adjacent.
  std::multimap<std::uint64_t, std::vector<cell>> by_size;
  for (const file_test& each : test.entries) {
    const figure typical = each.typical_latency();
    for (const size_rounds& one : each.sizes) {
      const auto iterations = iterations_of(*one.rounds.front());
      std::vector<cell> cells{{size_name(one.size_bytes)},
                              {all.has_several_files() ? each.file->letter : ""},
                              {iterations ? compact_number(static_cast<double>(*iterations)) : ""}};
      for (const figure_column& wanted : figure_columns) cells.push_back(figure_cell(one, wanted));
      cells.push_back(losses_in(one));
      cells.push_back({range_of(one, typical)});
      by_size.emplace(one.size_bytes, std::move(cells));
    }
  }
  for (auto& [size, cells] : by_size) made.rows.push_back(std::move(cells));
  made.drop_empty_columns();
  return made;
}

std::string_view note_on_rounds(const grouped_results& all) {
  const auto has_rounds = [](const test_group& test) {
    return std::ranges::any_of(test.entries, &file_test::is_repeated);
  };
  if (std::ranges::none_of(all.groups(), has_rounds)) return {};
  return "Of several rounds, a figure is the median, except that Min, Max and Lost cover them all.";
}

}  // namespace verbench::tools::report
