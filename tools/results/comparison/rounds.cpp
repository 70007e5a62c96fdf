#include "results/comparison/rounds.hpp"

#include <algorithm>
#include <utility>

#include "results/stats/median.hpp"

namespace verbench::tools::results {

independent_values values_of(figure which, std::span<const measurement* const> measured) {
  std::vector<std::vector<double>> connections;
  for (const measurement* round : measured) {
    if (connections.empty() || !round->shares_connection) connections.emplace_back();
    if (const auto& value = (*round)[which]) connections.back().push_back(*value);
  }
  std::erase(connections, std::vector<double>{});
  if (connections.size() == 1) return {connections.front(), connections.front().size() > 1};
  independent_values found;
  for (const std::vector<double>& each : connections)
    found.values.push_back(each.size() == 1 ? each.front() : average_of(each));
  return found;
}

std::optional<row_samples> samples_of(figure which, std::span<const measurement* const> older,
                                      std::span<const measurement* const> newer) {
  independent_values before = values_of(which, older);
  independent_values now = values_of(which, newer);
  if (before.values.empty() || now.values.empty()) return std::nullopt;
  return row_samples{which,
                     std::move(before.values),
                     std::move(now.values),
                     before.one_connection || now.one_connection,
                     disturbance_of(older),
                     disturbance_of(newer)};
}

std::optional<double> disturbance_of(std::span<const measurement* const> measured) {
  std::vector<double> shares;
  for (const measurement* round : measured) {
    if (round->disturbance) shares.push_back(*round->disturbance);
  }
  return median_of(std::move(shares));
}

std::optional<double> disturbance_of(const saved_result& whole) {
  std::vector<const measurement*> all;
  for (const saved_test& test : whole.tests) {
    for (const measurement& each : test.measurements) all.push_back(&each);
  }
  return disturbance_of(all);
}

bool has_chosen_figure(const measurement& row, std::span<const figure> chosen) {
  const test_kind kind = row[figure::gbps] ? test_kind::bandwidth : test_kind::latency;
  return std::ranges::any_of(chosen, [&](figure which) { return info_of(which).belongs_to(kind); });
}

}  // namespace verbench::tools::results
