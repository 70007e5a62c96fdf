#include "mpi/fabric/fabric_scan.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mpi/fabric/blame.hpp"
#include "mpi/fabric/confirmation.hpp"
#include "mpi/fabric/path_sweep.hpp"
#include "mpi/fabric/recorder.hpp"
#include "mpi/fabric/reference.hpp"
#include "mpi/fabric/runner.hpp"
#include "mpi/fabric/wiring.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

/// With fewer partners than this, a bad rank cannot be told from a bad link.
constexpr std::size_t enough_partners = 3;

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
    found_.steps = static_cast<std::uint32_t>(recorded_.steps());
    add_records(runs_for_contrast(), true);
    fastest_ = choose_references(plan_, recorded_, found_);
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
    if (!are_probes && !loads_rails && schedule_.is_concurrent())
      return recorded_.add_at_once(flows, false);
    const auto use = loads_rails ? runner::cores::shared : runner::cores::own;
    for (const std::vector<std::size_t>& batch : runs_.make_batches(flows, use))
      recorded_.add_at_once(flows_at(batch, flows), are_probes);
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

  void run_suspects_again(std::size_t first) {
    std::vector<std::size_t> suspects;
    for (std::size_t index = first; index < records_.size(); ++index) {
      flow_record& one = records_[index];
      if (!runs_.can_run(one.pair) || !recorded_.is_suspicious(one, figure_of(one.first))) continue;
      if (has_known_fault(one.pair)) {
        one.is_bad = true;
      } else {
        suspects.push_back(index);
      }
    }
    recorded_.judge_again(std::move(suspects));
  }

  void investigate() {
    run_suspects_again(0);
    recorded_.clear_collisions(is_known_bad_);
    const std::size_t first_probe = records_.size();
    add_records(probes(), true);
    for (const flow_record& one : std::span(records_).subspan(first_probe)) {
      if (fastest_ && !one.apart.within_host()) found_.reference.emplace(one.apart, *fastest_);
    }
    run_suspects_again(first_probe);

    confirmation check(plan_.metric, recorded_, found_);
    std::vector<outlier> blamed = blame();
    for (int pass = 0; pass < 3 && check.thin_out_links(blamed); ++pass) blamed = blame();
    // Repeat: clearing one run can turn a bad host into a bad link, or a link into a direction.
    while (check.clear_unconfirmed(blamed)) blamed = blame();
    found_.outliers.insert(found_.outliers.end(), blamed.begin(), blamed.end());
  }

  [[nodiscard]] std::vector<outlier> blame() const {
    return assign_blame(records_, members_, places_, plan_.metric.symmetric, is_known_bad_);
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

  const scan_plan& plan_;
  std::span<const member> members_;
  const layout& places_;
  runner runs_;
  schedule schedule_;
  std::vector<std::uint32_t> plane_of_;
  std::vector<bool> is_known_bad_;  ///< By rank: a finding about its port explains its runs.
  findings found_;
  std::vector<flow_record>& records_ = found_.records;
  recorder recorded_{plan_, places_, runs_, found_};
  std::optional<std::size_t> fastest_;  ///< The best reference between hosts, for bandwidth.
};

}  // namespace

findings scan_fabric(const scan_plan& plan, std::span<const member> members, const layout& places) {
  return scanner(plan, members, places).run();
}

}  // namespace verbench::tools::mpi::fabric
