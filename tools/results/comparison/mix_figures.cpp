#include "results/comparison/mix_figures.hpp"

#include <algorithm>
#include <utility>

namespace verbench::tools::results {
namespace {

bool is_latency_figure(figure which) { return info_of(which).tests == figure_scope::latency; }

/// A sweep takes its rates from the closed loop, and its latencies from the steps.
bool can_judge(const mix_row& row, figure which, bool is_sweep) {
  if (row.refines_slo() || row.share() > highest_judged_share + 1e-9) return false;
  if (!is_sweep || row.subject > mix_subject::probe) return true;
  return row.share().has_value() == is_latency_figure(which);
}

std::vector<figure> default_figures(const mix_row& row) {
  if (row.subject == mix_subject::slo) return {figure::slo_load_per_s};
  if (row.subject == mix_subject::idle_probe) return {figure::median_us};
  if (row.load || row.subject == mix_subject::probe) return {figure::median_us, figure::p99_us};
  // The weights fix each class's share of the rate.
  if (row.subject == mix_subject::one_class) return {figure::median_us};
  return {figure::messages_per_s, figure::median_us};
}

}  // namespace

rounds_of_size judged_part::rounds_for(figure which) const {
  if (is_latency_figure(which)) return part.carried();
  return {part.rounds.begin(), part.rounds.end()};
}

std::vector<judged_part> judged_parts(const saved_test& test, std::span<const figure> chosen) {
  const bool uses_chosen = std::ranges::any_of(chosen, [&](figure which) {
    return std::ranges::any_of(test.mix->rows,
                               [&](const mix_row& row) { return row[which].has_value(); });
  });
  const std::vector<mix_part> parts = parts_of(*test.mix);
  const auto count_of = [&](mix_subject subject) {
    return std::ranges::count(test.mix->rows, subject, &mix_row::subject);
  };
  // The figures of a single class are those of all requests.
  const bool has_classes = count_of(mix_subject::one_class) > count_of(mix_subject::whole);

  std::vector<judged_part> found;
  for (const mix_part& part : parts) {
    const mix_row& row = part.first();
    if (row.subject == mix_subject::one_class && !has_classes) continue;
    std::vector<figure> figures =
        uses_chosen ? std::vector(chosen.begin(), chosen.end()) : default_figures(row);
    std::erase_if(figures,
                  [&](figure which) { return !can_judge(row, which, test.mix->is_sweep); });
    if (!figures.empty()) found.push_back({part, std::move(figures)});
  }
  return found;
}

}  // namespace verbench::tools::results
