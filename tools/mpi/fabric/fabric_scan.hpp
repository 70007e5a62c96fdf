#pragma once
// Runs a pattern, then investigates the slow and failed runs. Independent of MPI and of devices.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "mpi/fabric/findings.hpp"
#include "mpi/fabric/schedule.hpp"

namespace verbench::tools::mpi::fabric {

struct scan_plan {
  fabric::schedule schedule;
  fabric::metric metric;
  std::uint32_t cores_per_end = 1;
  /// Runs these flows concurrently, and returns a result for each.
  std::function<std::vector<run_result>(std::span<const flow>)> measure;
  std::function<void(std::uint32_t rounds_done)> on_round{};
  /// Called with each batch of first runs as soon as it ends.
  std::function<void(std::span<const flow_record>)> on_records{};
};

/// With fewer partners than this, a bad rank cannot be told from a bad link.
inline constexpr std::size_t enough_partners = 3;
/// With independent noise, a healthy pair loses all 7 comparisons less than once in 3,000.
constexpr std::size_t confirmation_runs = 7;
/// After this many confirmed outliers, the rest are reported without confirmation runs.
constexpr std::size_t max_confirmations = 20;

inline std::vector<flow> flows_at(std::span<const std::size_t> indices,
                                  std::span<const flow> flows) {
  std::vector<flow> chosen(indices.size());
  std::ranges::transform(indices, chosen.begin(), [&](std::size_t index) { return flows[index]; });
  return chosen;
}

class scanner {
 public:
  scanner(const scan_plan& plan, std::span<const member> members)
      : plan_(plan), members_(members), scheduler_(members, plan.cores_per_end) {}

  findings run() && {
    for (std::uint32_t round = 0; round < plan_.schedule.rounds(); ++round) {
      add_records(plan_.schedule.round(round), false);
      if (plan_.on_round) plan_.on_round(round + 1);
    }
    found_.reference = {choose_reference(false), choose_reference(true)};
    if (!found_.reference[0] && !found_.reference[1]) return std::move(found_);
    run_suspects_again(0);

    const std::size_t first_probe = records_.size();
    add_records(probes(), true);
    run_suspects_again(first_probe);

    // Repeat: clearing one run can turn a bad host into a bad link, or a link into a direction.
    do {
      found_.outliers =
          find_outliers(records_, scheduler_, plan_.schedule.ranks, plan_.metric.symmetric);
    } while (clear_unconfirmed(found_.outliers));
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool can_run(flow pair) const {
    return members_[pair.from].problem.empty() && members_[pair.to].problem.empty();
  }

  [[nodiscard]] std::vector<run_result> measure_in_batches(std::span<const flow> flows) const {
    std::vector<run_result> results(flows.size());
    for (const std::vector<std::size_t>& batch : scheduler_.make_batches(flows)) {
      std::vector<run_result> measured = plan_.measure(flows_at(batch, flows));
      for (std::size_t i = 0; i < batch.size(); ++i) results[batch[i]] = std::move(measured[i]);
    }
    return results;
  }

  void add_records(std::vector<flow> flows, bool are_probes) {
    std::erase_if(flows, [&](flow pair) { return !can_run(pair); });
    if (flows.empty()) return;
    if (!are_probes && plan_.schedule.pattern != pattern::all_pairs)
      return add_at_once(flows, false);
    for (const std::vector<std::size_t>& batch : scheduler_.make_batches(flows))
      add_at_once(flows_at(batch, flows), are_probes);
  }

  void add_at_once(std::span<const flow> flows, bool are_probes) {
    std::vector<run_result> results = plan_.measure(flows);
    for (std::size_t i = 0; i < flows.size(); ++i)
      records_.push_back({.pair = flows[i],
                          .within_host = scheduler_.same_host(flows[i]),
                          .is_probe = are_probes,
                          .first = std::move(results[i])});
    if (plan_.on_records) plan_.on_records(std::span(records_).last(flows.size()));
  }

  /// The figure and index of each run that finished, best first.
  [[nodiscard]] std::vector<std::pair<double, std::size_t>> ranked_runs(bool within_host) const {
    std::vector<std::pair<double, std::size_t>> runs;
    for (std::size_t index = 0; index < records_.size(); ++index) {
      const std::optional<double> figure = figure_of(records_[index].first);
      if (figure && records_[index].within_host == within_host) runs.emplace_back(*figure, index);
    }
    std::ranges::sort(runs, [&](const auto& a, const auto& b) {
      return a.first != b.first ? plan_.metric.better(a.first, b.first) : a.second < b.second;
    });
    return runs;
  }

  [[nodiscard]] std::optional<double> run_alone(flow pair) const {
    return figure_of(plan_.measure({&pair, 1}).front());
  }

  /// Picks the run that represents a good pair. That is normally the run at the better quartile,
  /// not the median: with four ranks, one bad host is in half of the pairs. But the quartile is bad
  /// too if nearly all runs are, as in an incast to a bad host. So the best run is used instead if
  /// it is far better than the quartile, both in the first runs and when the two run again.
  std::optional<std::size_t> choose_reference(bool within_host) {
    const auto runs = ranked_runs(within_host);
    if (runs.empty()) return std::nullopt;
    const auto [quartile_figure, quartile] = runs[runs.size() / 4];

    const bool is_incast = plan_.schedule.pattern == pattern::incast;
    // Distance alone can double a latency, so "far better" means three times as good.
    metric margin = plan_.metric;
    if (!is_incast) margin.tolerance = margin.is_latency ? 2 : 2.0 / 3;

    const rank last = plan_.schedule.ranks - 1;
    if (const flow non_root{1, last}; is_incast && last > 1 && can_run(non_root) &&
                                      scheduler_.same_host(non_root) == within_host) {
      add_records({non_root}, true);
    }
    const auto [best_figure, best] = ranked_runs(within_host).front();
    if (!margin.is_too_slow(quartile_figure, best_figure)) return quartile;
    const std::optional<double> best_again = run_alone(records_[best].pair);
    const std::optional<double> quartile_again = run_alone(records_[quartile].pair);
    return best_again && quartile_again && margin.is_too_slow(*quartile_again, *best_again)
               ? best
               : quartile;
  }

  [[nodiscard]] bool is_suspicious(const flow_record& one,
                                   const std::optional<double>& figure) const {
    return !figure ||
           plan_.metric.is_too_slow(*figure, found_.reference_value(one).value_or(*figure));
  }

  void note_later_run(flow_record& one, const std::optional<double>& figure) const {
    if (figure && (!one.again || plan_.metric.better(*figure, *one.again))) one.again = figure;
  }

  /// Repeats each slow or failed run with a port and cores to itself, whatever the pattern.
  void run_suspects_again(std::size_t first) {
    std::vector<flow_record*> suspects;
    std::vector<flow> flows;
    for (flow_record& one : std::span(records_).subspan(first)) {
      if (!can_run(one.pair) || !is_suspicious(one, figure_of(one.first))) continue;
      suspects.push_back(&one);
      flows.push_back(one.pair);
    }
    const std::vector<run_result> results = measure_in_batches(flows);
    for (std::size_t i = 0; i < suspects.size(); ++i) {
      note_later_run(*suspects[i], figure_of(results[i]));
      suspects[i]->is_bad = can_run(flows[i]) && is_suspicious(*suspects[i], suspects[i]->again);
    }
  }

  /// Extra runs that pair each suspect rank with healthy ranks, until it has `enough_partners`.
  [[nodiscard]] std::vector<flow> probes() const {
    const rank ranks = plan_.schedule.ranks;
    std::vector<bool> is_suspect(ranks);
    for (const flow_record& one : records_) {
      if (one.is_bad) is_suspect[one.pair.from] = is_suspect[one.pair.to] = true;
    }
    std::vector<std::set<rank>> partners(ranks);
    for (const flow_record& one : records_) {
      for (const flow way : {one.pair, one.pair.reversed()}) {
        if (is_suspect[way.from] && partners[way.from].size() < enough_partners)
          partners[way.from].insert(way.to);
      }
    }
    std::vector<flow> added;
    for (rank end = 0; end < ranks; ++end) {
      for (rank step = 1; is_suspect[end] && step < ranks && partners[end].size() < enough_partners;
           ++step) {
        const flow probe{end, (end + step) % ranks};
        const bool crosses_no_cable = scheduler_.same_host(probe) && scheduler_.hosts() > 1;
        if (is_suspect[probe.to] || !can_run(probe) || crosses_no_cable ||
            !partners[end].insert(probe.to).second)
          continue;
        added.push_back(probe);
        if (!plan_.metric.symmetric) added.push_back(probe.reversed());
      }
    }
    return added;
  }

  bool clear_unconfirmed(const std::vector<outlier>& suspects) {
    bool cleared = false;
    for (const outlier& suspect : suspects) {
      const std::pair identity(suspect.type, suspect.ranks);
      if (confirmed_.size() == max_confirmations) break;
      if (found_.fails(suspect) || confirmed_.contains(identity)) continue;
      if (is_confirmed(suspect)) {
        confirmed_.insert(identity);
      } else {
        cleared = true;
      }
    }
    return cleared;
  }

  /// Runs the suspect and the reference pair alternately, each alone. If the suspect's best figure
  /// is within the tolerance of the reference's worst, that run is cleared and this returns false.
  /// A slow period of the whole cluster therefore blames nobody.
  bool is_confirmed(const outlier& suspect) {
    const fabric::metric& metric = plan_.metric;
    flow_record* best_run = nullptr;
    double best_of_suspect = 0;
    std::optional<double> worst_of_good;
    // Runs within a host count only where the suspect has no others.
    std::vector<std::size_t> indices = suspect.records;
    const auto is_local = [&](std::size_t index) { return records_[index].within_host; };
    if (!std::ranges::all_of(indices, is_local)) std::erase_if(indices, is_local);
    const std::optional<std::size_t> good = found_.reference_index(records_[indices.front()]);
    const std::size_t stride = std::max<std::size_t>(indices.size() / confirmation_runs, 1);
    for (std::size_t attempt = 0; good && attempt < confirmation_runs; ++attempt) {
      flow_record& tried = records_[indices[attempt * stride % indices.size()]];
      const std::optional<double> own = run_alone(tried.pair);
      const std::optional<double> theirs = run_alone(records_[*good].pair);
      note_later_run(tried, own);
      if (own && (best_run == nullptr || metric.better(*own, best_of_suspect))) {
        best_run = &tried;
        best_of_suspect = *own;
      }
      if (theirs && (!worst_of_good || metric.better(*worst_of_good, *theirs)))
        worst_of_good = theirs;
      if (best_run == nullptr || !worst_of_good ||
          metric.is_too_slow(best_of_suspect, *worst_of_good))
        continue;
      best_run->is_bad = false;
      return false;
    }
    return true;
  }

  const scan_plan& plan_;
  std::span<const member> members_;
  scheduler scheduler_;
  findings found_;
  std::set<std::pair<outlier::kind, std::vector<rank>>> confirmed_;
  std::vector<flow_record>& records_ = found_.records;
};

/// A rank is left out of all later runs once its `problem` is set.
inline findings scan_fabric(const scan_plan& plan, std::span<const member> members) {
  return scanner(plan, members).run();
}

}  // namespace verbench::tools::mpi::fabric
