#include "mpi/fabric/fabric_scan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mpi/fabric/blame.hpp"
#include "mpi/fabric/congestion.hpp"
#include "mpi/fabric/path_sweep.hpp"
#include "mpi/fabric/runner.hpp"
#include "mpi/fabric/wiring.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

/// With fewer partners than this, a bad rank cannot be told from a bad link.
constexpr std::size_t enough_partners = 3;
/// With independent noise, a healthy pair loses all 7 comparisons of a series less than once in
/// 3,000.
constexpr std::size_t runs_to_confirm = 7;
constexpr std::size_t max_series = 3;
/// After this many confirmed outliers, the rest are reported without confirmation runs.
constexpr std::size_t max_confirmations = 20;
/// A switch that is blamed again after this many failed confirmations is reported.
constexpr std::size_t max_doubts = 5;

bool is_a_switch(outlier::kind type) {
  return type == outlier::kind::rail || type == outlier::kind::leaf || type == outlier::kind::spine;
}

class scanner {
 public:
  scanner(const scan_plan& plan, std::span<const member> members, const layout& places)
      : plan_(plan),
        members_(members),
        places_(places),
        runs_(members, places, plan.cores_per_end, plan.measure),
        schedule_(plan.schedule),
        plane_of_(places.ranks()),
        is_known_bad_(places.ranks()) {}

  findings run() && {
    if (schedule_.pattern == pattern::rails) use_planes(places_.by_rail(places_.all_ranks()));
    check_size();
    add_known_faults(plan_.bad_ports);
    add_known_faults(find_miscabled(places_, runs_));
    if (schedule_.pattern != pattern::rails) find_planes();

    found_.rounds = schedule_.rounds();
    for (std::uint32_t round = 0; round < found_.rounds; ++round) {
      add_records(schedule_.round(round), false);
      if (plan_.on_progress) plan_.on_progress("round", round + 1, found_.rounds);
    }
    found_.steps = static_cast<std::uint32_t>(step_starts_.size());
    choose_references();
    if (!found_.reference.empty()) investigate();
    if (plan_.labels != 0) sweep_paths(plan_, places_, runs_, found_);
    add_counter_faults();
    return std::move(found_);
  }

 private:
  void check_size() const {
    schedule_.check();
    const std::uint64_t flows = std::max<std::size_t>(2 * schedule_.listed.size(), places_.ranks());
    if (flows * plan_.labels <= max_flows) return;
    throw_usage(fmt::format("--paths {} is over the limit of {} runs", plan_.labels, max_flows),
                fmt::format("use {} or fewer", max_flows / flows));
  }

  void add_known_faults(const std::vector<outlier>& faults) {
    for (const outlier& each : faults) {
      found_.outliers.push_back(each);
      for (const rank one : each.ranks) is_known_bad_[one] = true;
    }
  }

  [[nodiscard]] bool has_known_fault(flow pair) const {
    return is_known_bad_[pair.from] || is_known_bad_[pair.to];
  }

  void add_counter_faults() {
    const auto port_of = [&](rank each) { return places_.port_of(each); };
    for (const std::vector<rank>& ranks : layout::group(places_.all_ranks(), port_of)) {
      std::vector<counter> over;
      for (const rank each : ranks) keep_highest(over, members_[each].over_limits);
      if (over.empty()) continue;
      std::vector<std::string> rises;
      rises.reserve(over.size());
      for (const counter& each : over)
        rises.push_back(fmt::format("{} rose by {}", each.name, each.increase));
      found_.outliers.push_back(
          {outlier::kind::counters,
           ranks,
           {},
           port_name_of(members_[ranks.front()].identity),
           fmt::format("misses --limit_counter: in one run, {}", fmt::join(rises, ", "))});
    }
  }

  /// A plane is a set of ranks that may be paired with each other.
  void use_planes(std::vector<std::vector<rank>> planes) {
    // In the same order of hosts, so that a host's rails meet the same host in a round.
    for (std::uint32_t number = 0; std::vector<rank> & plane : planes) {
      std::ranges::sort(plane, {},
                        [&](rank each) { return std::pair(places_.host_of(each), each); });
      for (const rank each : plane) plane_of_[each] = number;
      ++number;
    }
    schedule_.groups = std::move(planes);
  }

  void find_planes() {
    if (places_.rails() == 1) return;
    std::vector<std::vector<rank>> planes = find_joined_rails(places_, runs_, is_known_bad_);
    if (planes.size() == 1) return;
    for (const std::vector<rank>& plane : planes) {
      std::vector<std::uint32_t>& rails = found_.separate_rails.emplace_back();
      for (const auto& ranks : places_.by_rail(plane)) rails.push_back(places_.rail_of(ranks[0]));
    }
    use_planes(std::move(planes));
  }

  [[nodiscard]] bool can_pair(flow pair) const {
    return runs_.can_run(pair) && plane_of_[pair.from] == plane_of_[pair.to];
  }

  void add_records(std::vector<flow> flows, bool are_probes) {
    // Whoever lists a pair expects it to connect, whatever its rails.
    const bool is_listed = !are_probes && schedule_.pattern == pattern::listed;
    std::erase_if(flows,
                  [&](flow pair) { return !(is_listed ? runs_.can_run(pair) : can_pair(pair)); });
    if (flows.empty()) return;
    const bool loads_rails = !are_probes && schedule_.pattern == pattern::rails;
    if (!are_probes && !loads_rails && schedule_.is_concurrent()) return add_at_once(flows, false);
    const auto use = loads_rails ? runner::cores::shared : runner::cores::own;
    for (const std::vector<std::size_t>& batch : runs_.make_batches(flows, use))
      add_at_once(flows_at(batch, flows), are_probes);
  }

  void add_at_once(std::span<const flow> flows, bool are_probes) {
    step_starts_.push_back(records_.size());
    std::vector<run_result> results = runs_.at_once(flows);
    for (std::size_t i = 0; i < flows.size(); ++i)
      records_.push_back({.pair = flows[i],
                          .apart = places_.distance_of(flows[i]),
                          .is_probe = are_probes,
                          .first = std::move(results[i])});
    if (plan_.on_records) plan_.on_records(std::span(records_).last(flows.size()));
  }

  // The references.

  using ranked_runs = std::vector<std::pair<double, std::size_t>>;

  /// For each distance, the figure and index of each run that finished, best first.
  [[nodiscard]] std::map<distance, ranked_runs> rank_runs() const {
    std::map<distance, ranked_runs> ranked;
    for (std::size_t index = 0; index < records_.size(); ++index) {
      if (const std::optional<double> figure = figure_of(records_[index].first))
        ranked[records_[index].apart].emplace_back(*figure, index);
    }
    for (auto& [apart, runs] : ranked) {
      std::ranges::sort(runs, [&](const auto& a, const auto& b) {
        return a.first != b.first ? plan_.metric.better(a.first, b.first) : a.second < b.second;
      });
    }
    return ranked;
  }

  void choose_references() {
    add_records(runs_for_contrast(), true);
    for (const auto& [apart, runs] : rank_runs()) found_.reference[apart] = choose_among(runs);
    share_bandwidth_reference();
  }

  /// Runs that spare what all runs of the pattern share: the root of an incast, or the spine.
  [[nodiscard]] std::vector<flow> runs_for_contrast() const {
    std::vector<flow> flows;
    if (schedule_.pattern == pattern::incast) {
      for (const std::vector<rank>& group : schedule_.all_groups()) {
        if (group.size() > 2) flows.push_back({group[1], group.back()});
      }
      return flows;
    }
    const auto is_nearby = [&](const flow_record& one) {
      return places_.same_switch(one.pair) && !places_.same_host(one.pair);
    };
    if (plan_.metric.is_latency || places_.leaves() == 1 ||
        std::ranges::any_of(records_, is_nearby))
      return flows;
    for (const std::vector<rank>& ranks : places_.by_switch(places_.all_ranks())) {
      if (const flow pair{ranks.front(), ranks.back()}; !places_.same_host(pair))
        flows.push_back(pair);
    }
    return schedule_.in_both_directions(flows);
  }

  /// Picks the run that represents a good pair. That is normally the run at the better quartile,
  /// not the median: with four ranks, one bad host is in half of the pairs. But the quartile is bad
  /// too if nearly all runs are, as in an incast to a bad host. So the best run is used instead if
  /// it is far better than the quartile, both in the first runs and when the two run again.
  [[nodiscard]] std::size_t choose_among(const ranked_runs& runs) {
    const auto [quartile_figure, quartile] = runs[runs.size() / 4];
    const auto [best_figure, best] = runs.front();
    // Distance that the scan does not know of can double a latency, so "far better" means three
    // times as good.
    metric margin = plan_.metric;
    if (schedule_.pattern != pattern::incast) margin.tolerance = margin.is_latency ? 2 : 2.0 / 3;
    return margin.is_too_slow(quartile_figure, best_figure) &&
                   is_slower_again(quartile, best, margin)
               ? best
               : quartile;
  }

  [[nodiscard]] bool is_slower_again(std::size_t slow, std::size_t fast, const metric& by) {
    const std::optional<double> fast_again = repeat(fast);
    const std::optional<double> slow_again = repeat(slow);
    return fast_again && slow_again && by.is_too_slow(*slow_again, *fast_again);
  }

  /// If the spine is slow, no pair that crosses it is good. Distance costs no bandwidth, so a good
  /// pair at another distance takes its place. That does not hold for a test that waits for round
  /// trips, or for a distance that the user named, which may be slower by design.
  void share_bandwidth_reference() {
    const auto figure = [&](std::size_t index) { return *figure_of(records_[index].first); };
    for (const auto& [apart, index] : found_.reference) {
      if (!apart.within_host() && (!fastest_ || figure(index) > figure(*fastest_)))
        fastest_ = index;
    }
    if (fastest_ && !plan_.metric.ignores_distance(figure(*fastest_))) fastest_.reset();
    if (!fastest_) return;
    // Noise does not move the quartile of many runs, but one lucky rerun would hide collisions.
    const bool has_many_runs = schedule_.pattern == pattern::rails && records_.size() > 256;
    for (auto& [apart, index] : found_.reference) {
      if (apart.within_host() || apart.named != 0) continue;
      if (plan_.metric.is_too_slow(figure(index), figure(*fastest_)) &&
          (has_many_runs || is_slower_again(index, *fastest_, plan_.metric)))
        index = *fastest_;
    }
  }

  // Running again.

  /// Runs each record again, with a port and cores to itself. But the pattern `rails` is meant to
  /// find what only its load brings out, so there a record runs with all that it first ran with.
  [[nodiscard]] std::vector<run_result> run_with_load(std::span<const std::size_t> indices) const {
    std::vector<flow> flows;
    if (schedule_.pattern != pattern::rails) {
      for (const std::size_t index : indices) flows.push_back(records_[index].pair);
      return runs_.in_batches(flows);
    }
    std::vector<run_result> results;
    std::vector<run_result> of_step;
    std::size_t start = 0;
    for (const std::size_t index : indices) {
      if (index < start || index >= start + of_step.size()) {
        const auto next = std::ranges::upper_bound(step_starts_, index);
        start = *std::prev(next);
        flows.clear();
        for (std::size_t i = start; i < (next == step_starts_.end() ? records_.size() : *next); ++i)
          flows.push_back(records_[i].pair);
        of_step = runs_.at_once(flows);
      }
      results.push_back(of_step[index - start]);
    }
    return results;
  }

  /// `indices` are in order.
  [[nodiscard]] std::vector<run_result> run_again(std::span<const std::size_t> indices) {
    std::vector<std::size_t> light;
    std::vector<std::size_t> loaded;
    for (const std::size_t index : indices)
      (congestion_.needs_light_load(index) ? light : loaded).push_back(index);
    std::map<std::size_t, run_result> by_record = congestion_.run_lightly(light);
    std::vector<run_result> results = run_with_load(loaded);
    for (std::size_t i = 0; i < loaded.size(); ++i) by_record[loaded[i]] = std::move(results[i]);
    results.clear();
    for (const std::size_t index : indices) results.push_back(by_record.at(index));
    return results;
  }

  [[nodiscard]] std::optional<double> repeat(std::size_t index) {
    return figure_of(run_again({&index, 1}).front());
  }

  [[nodiscard]] bool is_suspicious(const flow_record& one,
                                   const std::optional<double>& figure) const {
    return !figure ||
           plan_.metric.is_too_slow(*figure, found_.reference_value(one.apart).value_or(*figure));
  }

  void judge_again(std::vector<std::size_t> indices) {
    std::ranges::sort(indices);
    const std::vector<run_result> results = run_again(indices);
    for (std::size_t i = 0; i < indices.size(); ++i) {
      flow_record& one = records_[indices[i]];
      plan_.metric.keep_best(one.again, figure_of(results[i]));
      one.is_bad = runs_.can_run(one.pair) && is_suspicious(one, one.again);
    }
  }

  void run_suspects_again(std::size_t first) {
    std::vector<std::size_t> suspects;
    for (std::size_t index = first; index < records_.size(); ++index) {
      flow_record& one = records_[index];
      if (!runs_.can_run(one.pair) || !is_suspicious(one, figure_of(one.first))) continue;
      if (has_known_fault(one.pair)) {
        one.is_bad = true;
      } else {
        suspects.push_back(index);
      }
    }
    judge_again(std::move(suspects));
  }

  void investigate() {
    run_suspects_again(0);
    congestion_.clear_collisions(is_known_bad_);
    const std::size_t first_probe = records_.size();
    add_records(probes(), true);
    for (const flow_record& one : std::span(records_).subspan(first_probe)) {
      if (fastest_ && !one.apart.within_host()) found_.reference.emplace(one.apart, *fastest_);
    }
    run_suspects_again(first_probe);

    std::vector<outlier> blamed = blame();
    for (int pass = 0; pass < 3 && thin_out_links(blamed); ++pass) blamed = blame();
    // Repeat: clearing one run can turn a bad host into a bad link, or a link into a direction.
    while (clear_unconfirmed(blamed)) blamed = blame();
    found_.outliers.insert(found_.outliers.end(), blamed.begin(), blamed.end());
  }

  [[nodiscard]] std::vector<outlier> blame() const {
    return assign_blame(records_, members_, places_, plan_.metric.symmetric, is_known_bad_);
  }

  /// Among a million runs, noise spoils some twice. If no switch or NIC explains more runs than can
  /// be confirmed one by one, this repeats them all, and returns true.
  bool thin_out_links(std::span<const outlier> blamed) {
    std::vector<std::size_t> runs;
    for (const outlier& each : blamed) {
      if ((each.type == outlier::kind::link || each.type == outlier::kind::direction) &&
          !found_.fails(each))
        runs.insert(runs.end(), each.records.begin(), each.records.end());
    }
    if (runs.size() <= max_confirmations) return false;
    judge_again(std::move(runs));
    return true;
  }

  // Probes.

  /// Whether a run between the two could be told from a good one.
  [[nodiscard]] bool can_probe(flow pair) const {
    const distance apart = places_.distance_of(pair);
    const bool has_reference =
        found_.reference.contains(apart) || (fastest_ && !apart.within_host());
    const bool crosses_no_cable = places_.same_host(pair) && places_.hosts() > 1;
    return can_pair(pair) && !has_known_fault(pair) && has_reference && !crosses_no_cable;
  }

  [[nodiscard]] std::vector<bool> suspect_ranks() const {
    std::vector<bool> is_suspect(places_.ranks());
    for (const flow_record& one : records_) {
      if (one.is_bad && !has_known_fault(one.pair))
        is_suspect[one.pair.from] = is_suspect[one.pair.to] = true;
    }
    return is_suspect;
  }

  /// Extra runs that give each suspect `enough_partners`, which are healthy ranks. With several
  /// leaves it also needs that many on its own switch, to tell the switch from the spine.
  [[nodiscard]] std::vector<flow> probes() const {
    const rank ranks = places_.ranks();
    const std::vector<bool> is_suspect = suspect_ranks();
    std::vector<std::set<rank>> partners(ranks);
    std::vector<std::set<rank>> neighbours(ranks);
    const auto meet = [&](flow pair) {
      for (const flow way : {pair, pair.reversed()}) {
        if (partners[way.from].size() < enough_partners) partners[way.from].insert(way.to);
        if (places_.leaves() > 1 && places_.same_switch(way)) neighbours[way.from].insert(way.to);
      }
    };
    for (const flow_record& one : records_) {
      if (!has_known_fault(one.pair)) meet(one.pair);
    }

    std::vector<flow> added;
    const auto add_until_enough = [&](rank end, const std::set<rank>& met, const auto& fits) {
      for (rank step = 1; step < ranks && met.size() < enough_partners; ++step) {
        const flow probe{end, (end + step) % ranks};
        if (met.contains(probe.to) || !fits(probe) || !can_probe(probe)) continue;
        meet(probe);
        added.push_back(probe);
      }
    };
    for (rank end = 0; end < ranks; ++end) {
      if (!is_suspect[end]) continue;
      if (places_.leaves() > 1)
        add_until_enough(end, neighbours[end],
                         [&](flow pair) { return places_.same_switch(pair); });
      add_until_enough(end, partners[end], [&](flow pair) { return !is_suspect[pair.to]; });
    }
    return schedule_.in_both_directions(std::move(added));
  }

  // Confirming.

  bool clear_unconfirmed(const std::vector<outlier>& suspects) {
    bool cleared = false;
    for (const outlier& suspect : suspects) {
      const bool is_switch = is_a_switch(suspect.type);
      const identity named(suspect.type, suspect.subject,
                           is_switch ? std::vector<rank>{} : suspect.ranks);
      if (confirmed_.size() == max_confirmations) break;
      if (found_.fails(suspect) || confirmed_.contains(named)) continue;
      const std::optional<std::size_t> good_run = find_good_run(suspect);
      if (!good_run || (is_switch && ++doubts_[named] > max_doubts)) {
        confirmed_.insert(named);
        continue;
      }
      // A switch has too many runs to clear them one by one.
      if (const flow_record& one = records_[*good_run];
          is_switch && !is_suspicious(one, one.again)) {
        std::vector<std::size_t> still_bad = suspect.records;
        std::erase_if(still_bad, [&](std::size_t index) { return !records_[index].is_bad; });
        judge_again(std::move(still_bad));
      }
      records_[*good_run].is_bad = false;
      cleared = true;
    }
    return cleared;
  }

  /// The suspect's run that turns out not to be slow, if any. If it only matched a reference that
  /// was disturbed, that proves little, so the comparison starts again.
  std::optional<std::size_t> find_good_run(const outlier& suspect) {
    std::optional<std::size_t> run;
    for (std::size_t series = 0; series < max_series; ++series) {
      run = compare_with_reference(suspect);
      if (!run || !is_suspicious(records_[*run], records_[*run].again)) break;
    }
    return run;
  }

  /// Runs the suspect and the reference pair alternately. If the suspect's best figure is within
  /// the tolerance of the reference's worst, returns the index of that run. A slow period of the
  /// whole cluster therefore blames nobody.
  std::optional<std::size_t> compare_with_reference(const outlier& suspect) {
    const fabric::metric& metric = plan_.metric;
    const std::vector<std::size_t> indices = found_.nearest_runs(suspect);
    const auto good = found_.reference.find(records_[indices.front()].apart);
    if (good == found_.reference.end()) return std::nullopt;

    std::optional<std::size_t> best_run;
    double best_of_suspect = 0;
    std::optional<double> worst_of_good;
    const std::size_t stride = std::max<std::size_t>(indices.size() / runs_to_confirm, 1);
    for (std::size_t attempt = 0; attempt < runs_to_confirm; ++attempt) {
      const std::size_t tried = indices[attempt * stride % indices.size()];
      const std::optional<double> own = repeat(tried);
      const std::optional<double> theirs = repeat(good->second);
      metric.keep_best(records_[tried].again, own);
      if (own && (!best_run || metric.better(*own, best_of_suspect))) {
        best_run = tried;
        best_of_suspect = *own;
      }
      if (theirs && (!worst_of_good || metric.better(*worst_of_good, *theirs)))
        worst_of_good = theirs;
      if (best_run && worst_of_good && !metric.is_too_slow(best_of_suspect, *worst_of_good))
        return best_run;
    }
    return std::nullopt;
  }

  const scan_plan& plan_;
  std::span<const member> members_;
  const layout& places_;
  runner runs_;
  schedule schedule_;
  std::vector<std::uint32_t> plane_of_;
  std::vector<bool> is_known_bad_;  ///< By rank: a finding about its port explains its runs.
  findings found_;
  std::vector<flow_record>& records_ = found_.records;
  std::vector<std::size_t> step_starts_;  ///< The first of each batch of records that ran together.
  std::optional<std::size_t> fastest_;    ///< The best reference between hosts, for bandwidth.
  congestion_check congestion_{plan_.metric, places_,      runs_,
                               found_,       step_starts_, schedule_.pattern == pattern::rails};
  using identity = std::tuple<outlier::kind, std::string, std::vector<rank>>;
  std::set<identity> confirmed_;
  std::map<identity, std::size_t> doubts_;
};

}  // namespace

findings scan_fabric(const scan_plan& plan, std::span<const member> members, const layout& places) {
  return scanner(plan, members, places).run();
}

}  // namespace verbench::tools::mpi::fabric
