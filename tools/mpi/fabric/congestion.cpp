#include "mpi/fabric/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace verbench::tools::mpi::fabric {
namespace {

/// Equal links, of which a flow and its `rivals` each take a random one.
struct link_bundle {
  std::size_t links = 64;  // By default a full load: about as many flows as links.
  std::size_t rivals = 64;

  /// The chance that at most `most` rivals are on the flow's link, which is binomial.
  [[nodiscard]] double chance_of_at_most(std::size_t most) const {
    if (most >= rivals) return 1;
    if (links == 1) return 0;
    const auto other_links = static_cast<double>(links - 1);
    double exactly = std::pow(other_links / (other_links + 1), static_cast<double>(rivals));
    double sum = 0;
    for (std::size_t met = 0; met <= most; ++met) {
      sum += exactly;
      exactly *= static_cast<double>(rivals - met) / static_cast<double>(met + 1) / other_links;
    }
    return sum;
  }
};

/// The busiest link of a path sets the rate. Two full bundles leave 0.48 of it, and four 0.38.
hashing_forecast forecast_for(std::span<const link_bundle> path) {
  hashing_forecast expected;
  double fewer = 0;
  for (std::size_t met = 0; met < 8; ++met) {
    double at_most = 1;
    for (const link_bundle& each : path) at_most *= each.chance_of_at_most(met);
    if (met == 0) expected.chance_of_whole = at_most;
    expected.share += (at_most - fewer) / static_cast<double>(met + 1);
    fewer = at_most;
  }
  return expected;
}

}  // namespace

bool congestion_check::may_collide(const flow_record& one) const {
  // Three hosts make only one pair at a time. Without a topology, any pair may cross a spine.
  if (metric_.is_latency || places_.hosts() < 4 || one.apart.within_host()) return false;
  return !places_.has_topology() || !places_.same_switch(one.pair);
}

bool congestion_check::is_good(const flow_record& one, const std::optional<double>& figure) const {
  return figure && !metric_.is_too_slow(*figure, found_.reference_value(one.apart).value_or(0));
}

/// A unit runs together. It is one record, unless a port has never been good under load. That may
/// be its host's doing, such as a shared PCIe link, so the two hosts' other rails then run too.
auto congestion_check::units_of(std::span<const std::size_t> indices) const
    -> std::vector<record_indices> {
  const auto hosts_of = [&](flow pair) {
    return std::pair(places_.host_of(pair.from), places_.host_of(pair.to));
  };
  std::vector<record_indices> units;
  std::set<std::size_t> taken;
  for (const std::size_t index : indices) {
    const flow pair = records_[index].pair;
    const bool is_proven = good_clients_.contains(pair.from) && good_servers_.contains(pair.to);
    if (!keeps_load_ || is_proven || taken.contains(index)) continue;
    const auto next = std::ranges::upper_bound(step_starts_, index);
    const std::size_t end = next == step_starts_.end() ? records_.size() : *next;
    record_indices& unit = units.emplace_back();
    for (std::size_t other = *std::prev(next); other < end; ++other) {
      if (hosts_of(records_[other].pair) == hosts_of(pair)) unit.push_back(other);
    }
    taken.insert(unit.begin(), unit.end());
  }
  for (const std::size_t index : indices) {
    if (!taken.contains(index)) units.push_back({index});
  }
  return units;
}

/// A batch uses each port at most once, and one in `ports_per_run_` of a switch's ports.
auto congestion_check::batches_of(std::span<const record_indices> units) const
    -> std::vector<record_indices> {
  struct usage {
    std::size_t limit = 0;
    std::size_t first_with_room = 0;
    std::map<std::size_t, std::size_t> ends_in{};  ///< By batch.
  };
  std::vector<usage> switches;
  std::vector<std::size_t> switch_of(places_.ranks());
  for (const std::vector<rank>& ranks : places_.by_switch(places_.all_ranks())) {
    for (const rank each : ranks) switch_of[each] = switches.size();
    switches.push_back({std::max<std::size_t>(ranks.size() / ports_per_run_, 1)});
  }
  std::set<std::pair<std::size_t, std::uint32_t>> taken_ports;  // With their batch.
  std::vector<record_indices> batches;
  for (const record_indices& unit : units) {
    std::vector<rank> ends;
    for (const std::size_t index : unit)
      ends.insert(ends.end(), {records_[index].pair.from, records_[index].pair.to});
    std::size_t batch = 0;
    for (const rank end : ends) batch = std::max(batch, switches[switch_of[end]].first_with_room);
    const auto fits = [&](rank end) {
      usage& used = switches[switch_of[end]];
      return used.ends_in[batch] < used.limit &&
             !taken_ports.contains({batch, places_.port_of(end)});
    };
    while (!std::ranges::all_of(ends, fits)) ++batch;
    for (const rank end : ends) {
      taken_ports.emplace(batch, places_.port_of(end));
      usage& used = switches[switch_of[end]];
      ++used.ends_in[batch];
      while (used.ends_in[used.first_with_room] >= used.limit) ++used.first_with_room;
    }
    if (batch == batches.size()) batches.emplace_back();
    batches[batch].insert(batches[batch].end(), unit.begin(), unit.end());
  }
  return batches;
}

std::map<std::size_t, run_result> congestion_check::run_lightly(
    std::span<const std::size_t> indices) {
  std::map<std::size_t, run_result> results;
  if (indices.empty()) return results;
  std::vector<record_indices> units = units_of(indices);
  std::ranges::shuffle(units, random_);
  for (const record_indices& batch : batches_of(units)) {
    std::vector<flow> flows;
    flows.reserve(batch.size());
    for (const std::size_t index : batch) flows.push_back(records_[index].pair);
    std::vector<run_result> measured = keeps_load_ ? runs_.at_once(flows) : runs_.in_batches(flows);
    for (std::size_t i = 0; i < batch.size(); ++i) results[batch[i]] = std::move(measured[i]);
  }
  return results;
}

/// Halves the load for as long as that makes a tenth of the remaining suspects good.
auto congestion_check::good_under_light_load(record_indices suspects) -> figures {
  figures recovered;
  while (!suspects.empty()) {
    const std::map<std::size_t, run_result> results = run_lightly(suspects);
    for (const std::size_t index : suspects) {
      const std::optional<double> figure = figure_of(results.at(index));
      if (figure && is_good(records_[index], figure)) recovered[index] = *figure;
    }
    const std::size_t cleared =
        std::erase_if(suspects, [&](std::size_t index) { return recovered.contains(index); });
    if (9 * cleared < suspects.size()) break;
    ports_per_run_ = std::min<std::size_t>(2 * ports_per_run_, places_.ranks());
  }
  return recovered;
}

/// For each first run, on a fabric whose switches have an uplink for each of the job's ports.
std::vector<hashing_forecast> congestion_check::forecasts() const {
  const auto switch_of = [&](rank end) {
    return std::pair(places_.leaf_of(end), places_.rail_of(end));
  };
  using switch_key = decltype(switch_of(0));
  std::map<switch_key, std::set<std::uint32_t>> ports_on;
  for (const rank each : places_.all_ranks())
    ports_on[switch_of(each)].insert(places_.port_of(each));

  std::vector<hashing_forecast> all;
  for (std::size_t step = 1; step <= step_starts_.size(); ++step) {
    const std::size_t end = step < step_starts_.size() ? step_starts_[step] : records_.size();
    const std::span together = std::span(records_).first(end).subspan(step_starts_[step - 1]);
    std::map<switch_key, std::size_t> leaving;
    std::map<switch_key, std::size_t> one_way_arriving;
    auto& arriving = metric_.symmetric ? leaving : one_way_arriving;
    for (const flow_record& one : together) {
      if (!may_collide(one)) continue;
      ++leaving[switch_of(one.pair.from)];
      ++arriving[switch_of(one.pair.to)];
    }
    for (const flow_record& one : together) {
      // Where the load is not known, it is taken to be full.
      std::vector<link_bundle> path(one.apart.switches == 3 ? 2 : 4);
      if (may_collide(one) && places_.has_topology() && !places_.leaves_are_blocks()) {
        const switch_key from = switch_of(one.pair.from);
        const switch_key to = switch_of(one.pair.to);
        path.front() = {ports_on[from].size(), leaving[from] - 1};
        path.back() = {ports_on[to].size(), arriving[to] - 1};
      }
      all.push_back(forecast_for(path));
    }
  }
  return all;
}

/// Too few links give a lower mean than hashing does. If the switches spread the load evenly
/// instead, the mean can be higher, but no run is lucky enough to keep its whole rate.
bool congestion_check::is_worse_than_hashing(const record_indices& group,
                                             std::span<const hashing_forecast> expected) const {
  const distance apart = records_[group.front()].apart;
  const std::optional<double> whole = found_.reference_value(apart);
  if (!whole) return false;
  const auto runs = static_cast<double>(group.size());
  double mean_share = 0;
  double expected_share = 0;
  double expected_good_runs = 0;
  bool has_good_run = false;
  for (const std::size_t index : group) {
    const std::optional<double> figure = figure_of(records_[index].first);
    mean_share += figure.value_or(*whole) / *whole / runs;
    expected_share += expected[index].share / runs;
    expected_good_runs += expected[index].chance_of_whole;
    has_good_run = has_good_run || is_good(records_[index], figure);
  }
  if (!has_good_run && expected_good_runs >= 15) return true;
  // A run's share has a standard deviation of about 0.25. This allows three of the mean's.
  return mean_share + (0.75 / std::sqrt(runs)) < 0.9 * expected_share;
}

/// Judges the first runs at each distance: all together, and those out of and into each switch.
void congestion_check::find_overloaded(const figures& recovered) {
  enum class way : std::uint8_t { any, outward, inward };
  std::map<std::tuple<distance, way, std::uint32_t, std::uint32_t>, record_indices> groups;
  for (std::size_t index = 0; index < records_.size(); ++index) {
    const flow_record& one = records_[index];
    // A run that is slow without the load says nothing about the number of links.
    if (!may_collide(one) || (one.is_bad && !recovered.contains(index))) continue;
    groups[{one.apart, way::any, 0, 0}].push_back(index);
    for (const auto& [goes, end] :
         {std::pair(way::outward, one.pair.from), std::pair(way::inward, one.pair.to)})
      groups[{one.apart, goes, places_.leaf_of(end), places_.rail_of(end)}].push_back(index);
  }
  const std::vector<hashing_forecast> expected = forecasts();
  for (const auto& [key, group] : groups) {
    if (is_worse_than_hashing(group, expected)) overloaded_.insert(group.begin(), group.end());
  }
}

void congestion_check::clear_collisions(const std::vector<bool>& is_known_bad) {
  record_indices suspects;
  for (std::size_t index = 0; index < records_.size(); ++index) {
    const flow_record& one = records_[index];
    if (!one.is_bad) {
      good_clients_.insert(one.pair.from);
      good_servers_.insert(one.pair.to);
    } else if (may_collide(one) && !one.always_failed() && runs_.can_run(one.pair) &&
               !is_known_bad[one.pair.from] && !is_known_bad[one.pair.to]) {
      suspects.push_back(index);
    }
  }
  figures recovered = good_under_light_load(std::move(suspects));
  if (recovered.empty()) return;
  if (keeps_load_) find_overloaded(recovered);
  std::erase_if(recovered, [&](const auto& entry) { return overloaded_.contains(entry.first); });
  for (const auto& [index, figure] : recovered) {
    records_[index].again = figure;
    records_[index].is_bad = false;
  }

  // Noise alone spoils a few runs twice.
  const auto exposed =
      std::ranges::count_if(records_, [&](const flow_record& one) { return may_collide(one); });
  is_congested_ = 100 * std::ssize(recovered) >= exposed;
  if (!is_congested_) return;
  const auto collided = std::ranges::count_if(records_, [&](const flow_record& one) {
    return may_collide(one) && one.again && !one.is_bad;
  });
  found_.congested_share = static_cast<double>(collided) / static_cast<double>(exposed);
}

}  // namespace verbench::tools::mpi::fabric
