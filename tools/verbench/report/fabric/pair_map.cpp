#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"

namespace verbench::tools::report {
namespace {

std::optional<double> better_quartile(const saved_fabric& fabric, bool within_host) {
  std::vector<double> values;
  for (const saved_pair& pair : fabric.pairs) {
    if (pair.probe || fabric.is_within_host(pair) != within_host) continue;
    if (const auto value = fabric.figure_of(pair)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  const auto quartile = values.begin() + (std::ssize(values) / 4);
  std::ranges::nth_element(values, quartile,
                           [&](double a, double b) { return fabric.is_worse(b, a); });
  return *quartile;
}

/// With more cells along a side, only the cells that are not normal get a tooltip.
constexpr std::size_t max_with_all_tips = 32;

/// Which ranks share a row, and so which pairs share a cell.
struct blocks {
  std::size_t ranks_each;
  std::size_t count;

  explicit blocks(std::size_t ranks)
      : ranks_each(std::max<std::size_t>(1, (ranks + max_heat_cells - 1) / max_heat_cells)),
        count((ranks + ranks_each - 1) / ranks_each) {}

  [[nodiscard]] std::size_t row_of(rank_number rank) const { return rank / ranks_each; }
  [[nodiscard]] std::size_t cell_of(rank_number from, rank_number to) const {
    return (row_of(from) * count) + row_of(to);
  }
};

std::vector<rated_pair> worst_in_each_cell(const saved_fabric& fabric, const heat_scale& rating,
                                           const blocks& grid) {
  std::vector<rated_pair> worst(grid.count * grid.count);
  for (const saved_pair& pair : fabric.pairs) {
    const rated_pair rated = rating.rate(pair);
    const auto offer_to = [&](rated_pair& held) {
      if (held.pair == nullptr || rating.is_worse(rated, held)) held = rated;
    };
    offer_to(worst[grid.cell_of(pair.from, pair.to)]);
    if (fabric.symmetric) offer_to(worst[grid.cell_of(pair.to, pair.from)]);
  }
  return worst;
}

std::string tip_for(const rated_pair& rated, const saved_fabric& fabric) {
  const saved_pair& pair = *rated.pair;
  const std::string notes = notes_on(pair, fabric);
  return fmt::format("{} {} {}: {}{}{}", rank_name(fabric, pair.from), fabric.symmetric ? "↔" : "→",
                     rank_name(fabric, pair.to),
                     rated.value ? with_unit(*rated.value, fabric) : "failed",
                     notes.empty() ? "" : ". ", notes);
}

heat_label label_for(const saved_fabric& fabric, rank_number rank) {
  // Drop the domain, which would leave no room for the rank.
  const std::string_view host = fabric.ranks[rank].host();
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return {fmt::format("{} · {}", legible(is_numeric ? host : host.substr(0, host.find('.')), 22),
                      rank)};
}

void mark_outlier(const saved_outlier& outlier, const saved_fabric& fabric, const blocks& grid,
                  heat_map& map) {
  if (!results::info_of(outlier.kind).ranks_are_a_pair) {
    for (const rank_number rank : outlier.ranks) {
      heat_label& label = map.labels[grid.row_of(rank)];
      if (!label.marked) label = {label_for(fabric, rank).text, true};
    }
    return;
  }
  if (outlier.kind == outlier_kind::spine) return;  // Its pair is only an example.
  map.cells[grid.cell_of(outlier.ranks[0], outlier.ranks[1])].marked = true;
  if (outlier.kind == outlier_kind::link || fabric.symmetric)
    map.cells[grid.cell_of(outlier.ranks[1], outlier.ranks[0])].marked = true;
}

caption caption_of(const saved_fabric& fabric, const heat_scale& rating, const blocks& grid) {
  caption made{fmt::format("{}, {}", fabric.more_is_better() ? "Bandwidth" : "Median latency",
                           unit_of(fabric)),
               rating.remarks()};
  if (grid.ranks_each > 1)
    made.remarks.push_back(
        fmt::format("a cell shows the worst of {0} × {0} pairs", grid.ranks_each));
  if (fabric.symmetric) made.remarks.emplace_back("one figure stands for both directions");
  if (fabric.has_software_device()) made.remarks.emplace_back("software device");
  return made;
}

}  // namespace

heat_scale::heat_scale(const saved_fabric& fabric) : fabric_(&fabric) {
  const std::optional<double> between = better_quartile(fabric, false);
  const std::optional<double> within = better_quartile(fabric, true);
  good_ = fabric.reference.value_or(between.value_or(within.value_or(0)));
  if (between) good_within_host_ = within;
  const double tolerated = fabric.ratio_when_worse_by(fabric.tolerance_percent);
  edges_ = {std::midpoint(1.0, tolerated), tolerated,
            fabric.more_is_better() ? tolerated / 2 : tolerated * 2};
}

rated_pair heat_scale::rate(const saved_pair& pair) const {
  const std::optional<double> value = fabric_->figure_of(pair);
  double good = good_within_host_ && fabric_->is_within_host(pair) ? *good_within_host_ : good_;
  if (!fabric_->distances.empty())
    good = fabric_->distances[pair.distance].reference.value_or(good);
  return {&pair, value, value && good > 0 ? *value / good : 1};
}

heat heat_scale::heat_of(const rated_pair& rated) const {
  if (!rated.value) return heat::failed;
  constexpr std::array levels{heat::normal, heat::marginal, heat::slow, heat::very_slow};
  const auto passed = std::ranges::count_if(
      edges_, [&](double edge) { return fabric_->is_worse(rated.ratio, edge); });
  return levels.at(static_cast<std::size_t>(passed));
}

bool heat_scale::is_worse(const rated_pair& one, const rated_pair& other) const {
  return other.value && (!one.value || fabric_->is_worse(one.ratio, other.ratio));
}

std::vector<std::string> heat_scale::remarks() const {
  std::vector<std::string> lines;
  if (fabric_->distances.size() > 1) {
    for (const auto& [name, reference] : fabric_->distances) {
      if (reference)
        lines.push_back(
            fmt::format("a good pair has {} ({})", with_unit(*reference, *fabric_), name));
    }
    if (!lines.empty()) lines.front() += ", which the legend is for";
    return lines;
  }
  if (good_ > 0) lines.push_back("a good pair has " + with_unit(good_, *fabric_));
  if (good_within_host_)
    lines.push_back("pairs within a host are shaded against " +
                    with_unit(*good_within_host_, *fabric_));
  return lines;
}

std::vector<std::pair<heat, std::string>> heat_scale::legend() const {
  std::vector<std::pair<heat, std::string>> items;
  if (good_ > 0) {
    const bool rising = fabric_->more_is_better();
    const auto past = [&](double edge) {
      return fmt::format("{} {}", rising ? "Below" : "Above", rounded(good_ * edge));
    };
    items = {{heat::normal, fmt::format("{} or {}", with_unit(good_ * edges_[0], *fabric_),
                                        rising ? "more" : "less")},
             {heat::marginal, past(edges_[0])},
             {heat::slow, fmt::format("{}, past the tolerance of {:g}%", past(edges_[1]),
                                      fabric_->tolerance_percent)},
             {heat::very_slow, past(edges_[2])}};
  }
  items.emplace_back(heat::failed, "Failed");
  items.emplace_back(heat::unmeasured, "Not measured");
  return items;
}

heat_map map_of(const saved_fabric& fabric, const heat_scale& rating) {
  const blocks grid(fabric.ranks.size());
  heat_map map{caption_of(fabric, rating, grid), "Client: host · rank", "Server: host · rank"};
  map.legend = rating.legend();
  for (std::size_t row = 0; row < grid.count; ++row)
    map.labels.push_back(label_for(fabric, static_cast<rank_number>(row * grid.ranks_each)));
  for (const rated_pair& worst : worst_in_each_cell(fabric, rating, grid)) {
    heat_cell& shown = map.cells.emplace_back();
    if (worst.pair == nullptr) continue;
    shown.level = rating.heat_of(worst);
    if (worst.value && grid.count <= max_cells_with_text) shown.text = rounded(*worst.value);
    if (shown.level != heat::normal || grid.count <= max_with_all_tips)
      shown.tip = tip_for(worst, fabric);
  }
  if (grid.ranks_each == 1) {
    for (rank_number rank = 0; rank < grid.count; ++rank)
      map.cells[grid.cell_of(rank, rank)].level = heat::none;
  }
  for (const saved_outlier& outlier : fabric.outliers) mark_outlier(outlier, fabric, grid, map);
  if (!fabric.outliers.empty()) map.meaning_of_marks = "Outlier; a host has ► by its name";
  return map;
}

}  // namespace verbench::tools::report
