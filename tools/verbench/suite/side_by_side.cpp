// Puts the figures of rows that differ in one option side by side.

#include <algorithm>

#include "results/stats/median.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {
namespace {

/// The median over the rounds.
std::optional<double> figure_of(const row_result& row, results::figure which) {
  std::vector<double> rounds;
  for (const auto& run : row.runs) {
    const results::saved_test test = results::read_benchmark_test(results::json_node(*run));
    if (test.measurements.empty()) continue;
    if (const auto value = test.measurements.front()[which]) rounds.push_back(*value);
  }
  return results::median_of(rounds);
}

}  // namespace

std::vector<results::side_by_side> compare_rows(const plan& planned, const suite_result& done) {
  std::vector<results::side_by_side> groups;
  for (std::size_t i = 0; i < planned.rows.size(); ++i) {
    const std::optional<compared_as>& place = planned.rows[i].compared;
    const row_result& row = done.rows.at(i);
    const bool ratio_is_judged = std::ranges::any_of(planned.rows[i].limits, &limit::is_relative);
    if (!place || (row.status != 0 && !(ratio_is_judged && row.missed_a_limit()))) continue;
    const std::optional<double> value = figure_of(row, place->by);
    if (!value || *value == 0) continue;
    auto group = std::ranges::find(groups, place->group, &results::side_by_side::name);
    if (group == groups.end()) group = groups.insert(group, {place->group, place->by, {}});
    const double first = group->rows.empty() ? *value : group->rows.front().figure;
    group->rows.push_back({row.name, place->value, *value, *value / first});
  }
  std::erase_if(groups, [](const results::side_by_side& group) { return group.rows.size() < 2; });
  return groups;
}

}  // namespace verbench::tools::suite
