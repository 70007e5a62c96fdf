#include "results/model/mix.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "results/stats/median.hpp"

namespace verbench::tools::results {

std::string latency_objective::name() const {
  return fmt::format("SLO p{:.9g}={:.9g}us", percentile, limit_us);
}

rounds_of_size mix_part::carried() const {
  rounds_of_size found;
  for (const mix_row* row : rounds) {
    if (!row->is_overloaded()) found.push_back(row);
  }
  return found;
}

double mix_part::offered_per_s() const {
  std::vector<double> rates;
  for (const mix_row* row : rounds) {
    if (row->load) rates.push_back(row->load->per_s);
  }
  return median_of(std::move(rates)).value_or(0);
}

std::vector<mix_part> parts_of(const saved_mix& mix) {
  std::vector<mix_part> parts;
  std::unordered_map<std::string_view, std::size_t> index_of;
  for (const mix_row& row : mix.rows) {
    const auto [place, is_new] = index_of.try_emplace(row.part, parts.size());
    if (is_new) parts.emplace_back();
    parts[place->second].rounds.push_back(&row);
  }
  return parts;
}

std::optional<double> slo_load_of(const saved_mix& mix) {
  std::optional<double> lowest;
  for (const mix_row& row : mix.rows) {
    if (const auto load = row[figure::slo_load_per_s])
      lowest = std::min(lowest.value_or(*load), *load);
  }
  return lowest;
}

std::string share_text(double share) { return fmt::format("{:.5g}%", share * 100); }

void append_rounds(saved_test& test, saved_test& later) {
  std::ranges::move(later.measurements, std::back_inserter(test.measurements));
  if (!test.mix || !later.mix) return;
  const std::size_t rounds = test.mix->rows.empty() ? 0 : test.mix->rows.back().round;
  for (mix_row& row : later.mix->rows) {
    row.round += rounds;
    test.mix->rows.push_back(std::move(row));
  }
}

}  // namespace verbench::tools::results
