#include "mpi/fabric/path_sweep.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "mpi/fabric/blame.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

class path_sweep {
 public:
  path_sweep(const metric& compared, const layout& places, const runner& runs, findings& found)
      : metric_(compared), places_(places), runs_(runs), found_(found), first_(records_.size()) {}

  void run(const scan_plan& plan) && {
    flows_ =
        plan.schedule.in_both_directions(choose_pairs(plan.schedule.pattern == pattern::listed));
    if (flows_.empty()) return;
    for (std::uint16_t label = 1; label <= plan.labels; ++label) {
      run_label(label);
      if (plan.on_progress) plan.on_progress("flow label", label, plan.labels);
    }
    for (std::size_t each = 0; each < flows_.size(); ++each) good_.push_back(good_record(each));

    std::vector<std::size_t> suspects;
    for (std::size_t index = first_; index < records_.size(); ++index) {
      if (is_suspicious(index, figure_of(records_[index].first))) suspects.push_back(index);
    }
    // Two flows can meet on one uplink. Shuffling gives each suspect other company every time.
    std::mt19937 random(plan.labels);
    for (int pass = 0; pass < reruns; ++pass) {
      std::ranges::shuffle(suspects, random);
      run_again(suspects);
    }
    std::ranges::sort(suspects);
    report(suspects);
  }

 private:
  static constexpr int reruns = 4;
  static constexpr std::size_t confirmation_runs = 5;

  /// The pairs that the scan found good, the farthest first, since those have the most paths.
  [[nodiscard]] std::vector<flow> good_pairs() const {
    std::set<flow> bad;
    for (const flow_record& one : records_) {
      if (one.is_bad) bad.insert({one.pair, one.pair.reversed()});
    }
    std::map<distance, std::vector<flow>, std::greater<>> by_distance;
    for (const flow_record& one : records_) {
      const bool crosses_no_cable = one.apart.within_host() && places_.hosts() > 1;
      if (!one.is_probe && !crosses_no_cable && !bad.contains(one.pair) && has_paths(one.pair))
        by_distance[one.apart].push_back(std::min(one.pair, one.pair.reversed()));
    }
    // In the order of a round, all ranks of a leaf would get their partners on one other leaf.
    std::mt19937 random(places_.ranks());
    std::vector<flow> all;
    for (auto& [apart, pairs] : by_distance) {
      std::ranges::shuffle(pairs, random);
      all.insert(all.end(), pairs.begin(), pairs.end());
    }
    return all;
  }

  /// A pair for each rank, unless the user listed the pairs.
  [[nodiscard]] std::vector<flow> choose_pairs(bool takes_all) const {
    const std::vector<flow> candidates = good_pairs();
    std::set<flow> chosen;
    std::vector<int> is_free(places_.ranks(), 1);
    // First both ranks must be free. Then those that are left over share a partner.
    for (const int least_free : {2, 1}) {
      for (const flow pair : candidates) {
        if (is_free[pair.from] + is_free[pair.to] < least_free && !takes_all) continue;
        is_free[pair.from] = is_free[pair.to] = 0;
        chosen.insert(pair);
      }
    }
    return {chosen.begin(), chosen.end()};
  }

  [[nodiscard]] bool has_paths(flow pair) const {
    return runs_.can_run(pair) && routes_by_label(runs_.member_of(pair.from).identity) &&
           routes_by_label(runs_.member_of(pair.to).identity);
  }

  void run_label(std::uint16_t label) {
    std::vector<flow> flows = flows_;
    for (flow& each : flows) each.label = label;
    std::vector<run_result> results = runs_.in_batches(flows);
    for (std::size_t i = 0; i < flows.size(); ++i) {
      records_.push_back({.pair = flows[i],
                          .apart = places_.distance_of(flows[i]),
                          .is_probe = true,
                          .first = std::move(results[i])});
    }
  }

  /// The flow's own label at the better quartile, or the scan's good pair if that is better.
  [[nodiscard]] std::optional<std::size_t> good_record(std::size_t which_flow) const {
    std::vector<std::pair<double, std::size_t>> ranked;
    for (std::size_t index = first_ + which_flow; index < records_.size(); index += flows_.size()) {
      if (const auto figure = figure_of(records_[index].first)) ranked.emplace_back(*figure, index);
    }
    std::ranges::sort(ranked, [&](auto a, auto b) { return metric_.better(a.first, b.first); });
    const distance apart = records_[first_ + which_flow].apart;
    const std::optional<double> usual = found_.reference_value(apart);
    if (!ranked.empty() && (!usual || metric_.better(ranked[ranked.size() / 4].first, *usual)))
      return ranked[ranked.size() / 4].second;
    return usual ? std::optional(found_.reference.at(apart)) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::size_t> good_for(std::size_t index) const {
    return good_[(index - first_) % flows_.size()];
  }

  [[nodiscard]] bool is_suspicious(std::size_t index, const std::optional<double>& figure) const {
    if (!runs_.can_run(records_[index].pair)) return false;
    const std::optional<std::size_t> good = good_for(index);
    return !figure || (good && metric_.is_too_slow(*figure, *figure_of(records_[*good].first)));
  }

  void run_again(std::vector<std::size_t>& suspects) {
    std::vector<flow> flows;
    flows.reserve(suspects.size());
    for (const std::size_t index : suspects) flows.push_back(records_[index].pair);
    const std::vector<run_result> results = runs_.in_batches(flows);
    for (std::size_t i = 0; i < suspects.size(); ++i)
      metric_.keep_best(records_[suspects[i]].again, figure_of(results[i]));
    std::erase_if(suspects,
                  [&](std::size_t index) { return !is_suspicious(index, records_[index].again); });
  }

  /// Alternates the suspect with its good run, each alone. The best figures of the two are
  /// compared, since noise only slows a run.
  bool is_confirmed(std::size_t index) {
    flow_record& suspect = records_[index];
    const std::optional<std::size_t> good = good_for(index);
    if (suspect.always_failed() || !good) return true;
    std::optional<double> best_of_good;
    for (std::size_t attempt = 0; attempt < confirmation_runs; ++attempt) {
      metric_.keep_best(suspect.again, runs_.alone(suspect.pair));
      if (!is_suspicious(index, suspect.again)) return false;
      metric_.keep_best(best_of_good, runs_.alone(records_[*good].pair));
    }
    return !suspect.again || !best_of_good || metric_.is_too_slow(*suspect.again, *best_of_good);
  }

  /// A label's first bad run is confirmed, and is the one to reproduce. Its others are counted.
  void report(std::span<const std::size_t> suspects) {
    std::map<std::uint16_t, outlier> by_label;
    std::vector<flow> bad;
    for (const std::size_t index : suspects) {
      const flow pair = records_[index].pair;
      if (!by_label.contains(pair.label)) {
        if (!is_confirmed(index)) continue;
        by_label[pair.label] = {outlier::kind::path,
                                {pair.from, pair.to},
                                {},
                                fmt::format("flow label {}", pair.label)};
      }
      records_[index].is_bad = true;
      by_label[pair.label].records.push_back(index);
      bad.push_back(pair);
    }
    const std::optional<rank> shared = bad.empty() ? std::nullopt : common_switch(places_, bad);
    for (auto& [label, one] : by_label) {
      one.detail = fmt::format("in {} of its {} runs", one.records.size(), flows_.size());
      if (shared)
        one.detail +=
            fmt::format(" (every bad path has an end on {})", places_.switch_name(*shared));
      found_.outliers.push_back(std::move(one));
    }
  }

  const metric& metric_;
  const layout& places_;
  const runner& runs_;
  findings& found_;
  std::vector<flow_record>& records_ = found_.records;
  std::size_t first_;        ///< The sweep's records start here, and go label by label.
  std::vector<flow> flows_;  ///< Without labels.
  std::vector<std::optional<std::size_t>> good_;  ///< For each flow, the record of a good run.
};

}  // namespace

void sweep_paths(const scan_plan& plan, const layout& places, const runner& runs, findings& found) {
  path_sweep(plan.metric, places, runs, found).run(plan);
}

}  // namespace verbench::tools::mpi::fabric
