#include "mpi/fabric/wiring.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::mpi::fabric {
namespace {

constexpr std::uint16_t pings_for_latency = 40;
constexpr std::uint16_t pings_for_reach = 5;
/// Two more switches and their cables add at least this share to a small read's latency.
constexpr double farther_by = 0.12;
constexpr double unreachable = std::numeric_limits<double>::infinity();

bool is_nearer(double latency, double other) { return latency * (1 + farther_by) < other; }

class cabling_check {
 public:
  cabling_check(const layout& places, const runner& runs)
      : places_(places), runs_(runs), is_suspect_(places.ranks()) {
    std::vector<rank> first_on_port;
    const auto port_of = [&](rank each) { return places.port_of(each); };
    for (const std::vector<rank>& ranks : layout::group(places.all_ranks(), port_of)) {
      if (runs.can_run(ranks.front())) first_on_port.push_back(ranks.front());
    }
    switches_ = places.by_switch(first_on_port);
  }

  std::vector<outlier> run() && {
    if (places_.hosts() == 1 || switches_.size() < 2) return {};
    ping_neighbours();
    find_strays();
    std::vector<outlier> found;
    for (const std::vector<rank>& own : switches_) {
      std::vector<outlier> on_switch;
      for (const rank each : own) {
        const auto known = strays_.find(each);
        if (known != strays_.end() && is_confirmed(each, known->second))
          on_switch.push_back(finding(each, known->second));
      }
      if (own.size() == 2 && on_switch.size() == 2) on_switch = {one_of_two(on_switch)};
      found.insert(found.end(), on_switch.begin(), on_switch.end());
    }
    return found;
  }

 private:
  static constexpr std::size_t max_other_switches = 64;
  static constexpr int confirmations = 5;

  /// A suspect's latencies to its own switch, and to the nearest other one.
  struct stray {
    rank neighbour = 0;
    double to_neighbour = unreachable;
    rank nearest = 0;
    double to_nearest = unreachable;
  };

  [[nodiscard]] std::vector<double> latencies(std::vector<flow> flows) const {
    for (flow& each : flows) each.pings = pings_for_latency;
    std::vector<double> figures;
    for (const run_result& result : runs_.in_batches(flows))
      figures.push_back(figure_of(result).value_or(unreachable));
    return figures;
  }

  /// Each port pings the next two on its switch. It is a suspect if most of its pings are slow.
  void ping_neighbours() {
    std::vector<flow> flows;
    for (const std::vector<rank>& ranks : switches_) {
      for (std::size_t step = 1; step <= 2 && 2 * step <= ranks.size(); ++step) {
        const std::size_t senders = 2 * step == ranks.size() ? step : ranks.size();
        for (std::size_t i = 0; i < senders; ++i)
          flows.push_back({ranks[i], ranks[(i + step) % ranks.size()]});
      }
    }
    if (flows.empty()) return;
    const std::vector<double> figures = latencies(flows);
    std::vector<double> sorted = figures;
    std::ranges::sort(sorted);
    const double nearby = sorted[(sorted.size() - 1) / 4];
    const auto is_slow = [&](double figure) {
      return figure == unreachable || is_nearer(nearby, figure);
    };

    std::vector<int> slow_minus_fast(places_.ranks());
    const auto count = [&](flow pair, int vote) {
      for (const rank end : {pair.from, pair.to}) slow_minus_fast[end] += vote;
    };
    std::vector<flow> slow;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      if (is_slow(figures[i])) {
        slow.push_back(flows[i]);
      } else {
        count(flows[i], -1);
      }
    }
    const std::vector<double> again = latencies(slow);
    for (std::size_t i = 0; i < slow.size(); ++i) count(slow[i], is_slow(again[i]) ? 1 : -1);
    for (const rank each : places_.all_ranks()) is_suspect_[each] = slow_minus_fast[each] > 0;
  }

  /// The port among `ranks` to compare `suspect` with: on another host, and if possible trusted.
  [[nodiscard]] std::optional<rank> partner_among(std::span<const rank> ranks, rank suspect) const {
    std::optional<rank> chosen;
    // Suspects start at different places, so that their pings can run at the same time.
    for (std::size_t step = 0; step < ranks.size(); ++step) {
      const rank each = ranks[(places_.host_of(suspect) + step) % ranks.size()];
      if (places_.same_host({each, suspect})) continue;
      if (!is_suspect_[each]) return each;
      chosen = chosen.value_or(each);
    }
    return chosen;
  }

  /// A port on each switch that a cable could have gone to: the other rails of the suspect's leaf,
  /// and then its rail on the other leaves.
  [[nodiscard]] std::vector<flow> to_other_switches(rank suspect) const {
    std::vector<flow> flows;
    for (const bool on_own_leaf : {true, false}) {
      for (const std::vector<rank>& ranks : switches_) {
        const bool same_leaf = places_.leaf_of(ranks.front()) == places_.leaf_of(suspect);
        const bool same_rail = places_.rail_of(ranks.front()) == places_.rail_of(suspect);
        if (same_leaf == same_rail || same_leaf != on_own_leaf) continue;
        // A block is often an NVLink domain, whose hosts need not share a switch.
        if (!same_leaf && places_.leaves_are_blocks()) continue;
        const std::optional<rank> partner = partner_among(ranks, suspect);
        if (partner && flows.size() < max_other_switches) flows.push_back({suspect, *partner});
      }
    }
    return flows;
  }

  /// Pings every other switch from each suspect.
  void find_strays() {
    std::vector<flow> flows;
    for (const std::vector<rank>& own : switches_) {
      for (const rank each : own) {
        const std::optional<rank> neighbour =
            is_suspect_[each] ? partner_among(own, each) : std::nullopt;
        if (!neighbour) continue;
        strays_[each].neighbour = *neighbour;
        flows.push_back({each, *neighbour});
        for (const flow pair : to_other_switches(each)) flows.push_back(pair);
      }
    }
    // One disturbed ping would hide the nearest switch, so those that are answered go again.
    ping_from_suspects(ping_from_suspects(flows));
  }

  /// Updates `strays_`, and returns the flows that were answered.
  std::vector<flow> ping_from_suspects(const std::vector<flow>& flows) {
    const std::vector<double> figures = latencies(flows);
    std::vector<flow> answered;
    for (std::size_t i = 0; i < flows.size(); ++i) {
      if (figures[i] != unreachable) answered.push_back(flows[i]);
      stray& known = strays_[flows[i].from];
      if (flows[i].to == known.neighbour) {
        known.to_neighbour = std::min(known.to_neighbour, figures[i]);
      } else if (figures[i] < known.to_nearest) {
        known.nearest = flows[i].to;
        known.to_nearest = figures[i];
      }
    }
    return answered;
  }

  /// Whether `suspect` stays nearer to the other switch than to its own. It must also be nearer to
  /// that than a trusted neighbour is, or else the other switch is merely a faster one.
  bool is_confirmed(rank suspect, stray& found) const {
    const std::optional<rank> witness = witness_for(found.neighbour, found.nearest);
    double of_witness = unreachable;
    const auto holds = [&] {
      return is_nearer(found.to_nearest, std::min(found.to_neighbour, of_witness));
    };
    for (int attempt = 0; attempt < confirmations && holds(); ++attempt) {
      const auto ping = [&](double& best, flow pair) {
        // A ping that fails takes all its retries, so it is not repeated.
        if (attempt == 0 || best != unreachable) best = std::min(best, latencies({pair}).front());
      };
      ping(found.to_nearest, {suspect, found.nearest});
      ping(found.to_neighbour, {suspect, found.neighbour});
      if (witness) ping(of_witness, {*witness, found.nearest});
    }
    return holds();
  }

  /// A trusted port on the switch of `neighbour`, whose pings of `target` leave its host.
  [[nodiscard]] std::optional<rank> witness_for(rank neighbour, rank target) const {
    for (const std::vector<rank>& ranks : switches_) {
      if (!places_.same_switch({ranks.front(), neighbour})) continue;
      const std::optional<rank> chosen = partner_among(ranks, target);
      if (chosen && !is_suspect_[*chosen]) return chosen;
    }
    return std::nullopt;
  }

  [[nodiscard]] outlier finding(rank suspect, const stray& found) const {
    const std::string evidence = found.to_neighbour == unreachable
                                     ? "it reaches that, and not its own"
                                     : fmt::format("{:.2f} usec to that, and {:.2f} to its own",
                                                   found.to_nearest, found.to_neighbour);
    return {outlier::kind::miscabled,
            {suspect},
            {},
            port_name_of(runs_.member_of(suspect).identity),
            fmt::format("belongs on {}, but is on {}: {}", places_.switch_name(suspect),
                        places_.switch_name(found.nearest), evidence),
            found.to_neighbour == unreachable};
  }

  /// If one of two hosts has swapped two cables, each host sees the other as the miscabled one.
  /// Only a third host can tell, by reaching just one of the two on their rail.
  [[nodiscard]] outlier one_of_two(std::span<const outlier> both) const {
    const rank first = both[0].ranks.front();
    const rank second = both[1].ranks.front();
    const auto on_another_leaf = std::ranges::find_if(switches_, [&](const auto& ranks) {
      return ranks.front() != first && places_.rail_of(ranks.front()) == places_.rail_of(first);
    });
    if (on_another_leaf != switches_.end()) {
      const rank third = on_another_leaf->front();
      const std::vector<double> figures = latencies({{first, third}, {second, third}});
      if ((figures[0] == unreachable) != (figures[1] == unreachable))
        return both[figures[0] == unreachable ? 0 : 1];
    }
    outlier either = both[0];
    either.ranks.push_back(second);
    either.detail += fmt::format(". Or else {} is miscabled, since only these two are on {}",
                                 both[1].subject, places_.switch_name(first));
    return either;
  }

  const layout& places_;
  const runner& runs_;
  std::vector<std::vector<rank>> switches_;  ///< One rank for each port.
  std::vector<bool> is_suspect_;
  std::map<rank, stray> strays_;
};

class rail_survey {
 public:
  rail_survey(const layout& places, const runner& runs, const std::vector<bool>& is_avoided)
      : places_(places), runs_(runs) {
    std::vector<rank> usable = places.all_ranks();
    std::erase_if(usable, [&](rank each) { return !runs.can_run(each) || is_avoided[each]; });
    rails_ = places.by_rail(usable);
    for (const rank each : places.all_ranks())
      group_of_[places.rail_of(each)] = places.rail_of(each);
  }

  std::vector<std::vector<rank>> run() && {
    // Each attempt takes other ports, so that one dead NIC does not part two rails.
    for (std::size_t attempt = 0; attempt < 3; ++attempt) {
      const std::vector<flow> flows = between_parted_rails(attempt);
      for (std::size_t first = 0; first < flows.size(); first += max_pings_at_once)
        ping(std::span(flows).subspan(first, std::min(max_pings_at_once, flows.size() - first)));
    }
    join_to_the_majority();
    return layout::group(places_.all_ranks(), [&](rank each) { return group_of(each); });
  }

 private:
  static constexpr std::size_t max_pings_at_once = 64;

  [[nodiscard]] std::uint32_t group_of(rank one) const {
    return group_of_.at(places_.rail_of(one));
  }

  void join(rank one, rank other) {
    const std::uint32_t kept = group_of(one);
    const std::uint32_t merged = group_of(other);
    for (auto& [rail, group] : group_of_) group = group == merged ? kept : group;
  }

  [[nodiscard]] bool share_a_network(rank one, rank other) const {
    return runs_.member_of(one).identity.network() == runs_.member_of(other).identity.network();
  }

  [[nodiscard]] std::vector<flow> between_parted_rails(std::size_t attempt) const {
    std::vector<flow> flows;
    for (std::size_t a = 0; a < rails_.size(); ++a) {
      for (std::size_t b = a + 1; b < rails_.size(); ++b) {
        const flow pair{rails_[a][attempt % rails_[a].size()],
                        rails_[b][(attempt + 1) % rails_[b].size()], 0, pings_for_reach};
        if (group_of(pair.from) != group_of(pair.to) && share_a_network(pair.from, pair.to))
          flows.push_back(pair);
      }
    }
    return flows;
  }

  void ping(std::span<const flow> flows) {
    const std::vector<run_result> results = runs_.at_once(flows);
    for (std::size_t i = 0; i < flows.size(); ++i) {
      // A device that cannot ping, or a rank that stopped answering, shows nothing about rails.
      const bool was_lost = results[i].values.empty() && runs_.can_run(flows[i]) &&
                            results[i].exit_code == static_cast<int>(failure::run_failed);
      if (!was_lost) join(flows[i].from, flows[i].to);
    }
  }

  /// No design joins most rails and leaves out one, so that one's runs must be made, and fail.
  void join_to_the_majority() {
    for (const std::vector<rank>& rail : rails_) {
      const auto is_joined = [&](const std::vector<rank>& other) {
        return group_of(other.front()) == group_of(rail.front());
      };
      if (2 * std::ranges::count_if(rails_, is_joined) <= std::ssize(rails_)) continue;
      for (const std::vector<rank>& other : rails_) {
        if (share_a_network(rail.front(), other.front())) join(rail.front(), other.front());
      }
    }
  }

  const layout& places_;
  const runner& runs_;
  std::vector<std::vector<rank>> rails_;
  std::map<std::uint32_t, std::uint32_t> group_of_;  ///< By rail. A group has one rail's number.
};

}  // namespace

std::vector<outlier> find_miscabled(const layout& places, const runner& runs) {
  return cabling_check(places, runs).run();
}

std::vector<std::vector<rank>> find_joined_rails(const layout& places, const runner& runs,
                                                 const std::vector<bool>& is_avoided) {
  return rail_survey(places, runs, is_avoided).run();
}

}  // namespace verbench::tools::mpi::fabric
