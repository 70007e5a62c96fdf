#include "results/model/soak_summary.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <verbench/measure/counter_names.hpp>
#include <verbench/report/outcome.hpp>

#include "common/counted.hpp"
#include "common/good_rate.hpp"

namespace verbench::tools::results {
namespace {

/// Names come from a peer or a file, so their number needs a limit. No NIC has nearly as many.
constexpr std::size_t max_counter_names = 4096;

/// Some drivers update their counters only once a second, and the server's come later still.
constexpr double counter_delay_s = 3;

void add_increases(counter_totals& totals, const std::vector<counter>& increases) {
  for (const counter& each : increases) {
    if (totals.size() < max_counter_names || totals.contains(each.name))
      totals[each.name] += each.increase;
  }
}

std::string utc(wall_time time) { return report::outcome{time}.started_utc(); }

/// Judges one NIC. Each function adds the findings of one kind.
class nic_judge {
 public:
  nic_judge(const soak_summary& summary, std::size_t nic, const nic_totals& totals,
            std::vector<soak_finding>& into)
      : summary_(summary),
        limits_(summary.start().limits),
        nic_(nic),
        totals_(totals),
        into_(into) {}

  void judge_data() const {
    if (!totals_.first_corruption) return;
    add(fmt::format("corrupted data {}, first at {}: {}", counted(totals_.corruptions, "time"),
                    utc(totals_.first_corruption->time), totals_.first_corruption->cause),
        failure::run_failed);
  }

  void judge_outages() const {
    if (!totals_.first_outage) return;
    if (totals_.outages > limits_.outages) {
      add(fmt::format("had {} of {:.1f} s in all, the first at {}: {}",
                      counted(totals_.outages, "outage"), totals_.outage_s,
                      utc(totals_.first_outage->time), totals_.first_outage->cause));
    } else if (totals_.is_down) {
      add("has not recovered from its last outage");
    }
  }

  /// `usual_gbps` is the median of a good NIC of this soak.
  void judge_bandwidth(double usual_gbps) const {
    if (!totals_.worst_gbps || !totals_.median_gbps)
      return add("has no whole interval without an outage");
    const timed_figure& worst = *totals_.worst_gbps;
    const double median = *totals_.median_gbps;
    const double tolerance = limits_.tolerance_percent / 100;
    const std::string fell =
        fmt::format("fell to {} Gb/s at {}", gbps_text(worst.value), utc(worst.time));
    if (limits_.gbps) {
      if (worst.value < *limits_.gbps)
        add(fmt::format("{}, below the limit of {:g} Gb/s", fell, *limits_.gbps));
    } else if (median < usual_gbps * (1 - tolerance)) {
      add(fmt::format("is slow: its median is {} Gb/s, where a good NIC has {}", gbps_text(median),
                      gbps_text(usual_gbps)));
    } else if (worst.value < median * (1 - (2 * tolerance))) {
      add(fmt::format("{}, from a median of {} Gb/s", fell, gbps_text(median)));
    } else if (totals_.low_gbps && *totals_.low_gbps < usual_gbps * (1 - tolerance)) {
      add(fmt::format("was at or below {} Gb/s for 5% of the time, where a good NIC has {}",
                      gbps_text(*totals_.low_gbps), gbps_text(usual_gbps)));
    }
  }

  void judge_latency() const {
    const std::optional<timed_figure>& worst = totals_.worst_p99_us;
    if (!limits_.p99_us) return;
    if (!worst) return add("completed no latency probe");
    if (worst->value <= *limits_.p99_us) return;
    add(fmt::format("had a p99 latency of {:.1f} us at {}, over the limit of {:g} us", worst->value,
                    utc(worst->time), *limits_.p99_us));
  }

  void judge_counters(const counter_totals& rises, const counter_totals& in_outages,
                      std::string_view end) const {
    for (const auto& [name, rise] : rises) {
      const auto excused = in_outages.find(name);
      if (!is_too_many({name, rise}, excused == in_outages.end() ? 0 : excused->second)) continue;
      const std::string_view trouble = detail::trouble_shown_by(name);
      add(fmt::format("saw {} rise by {} on the {}{}{}", name, rise, end,
                      trouble.empty() ? "" : ": ", name_options(trouble)));
    }
  }

 private:
  /// A flap, and the packets that it loses or damages, are judged as the outage that they caused.
  [[nodiscard]] bool is_too_many(counter rise, std::uint64_t in_outages) const {
    using enum detail::counter_severity;
    const detail::counter_severity severity = detail::severity_of(rise.name);
    if (severity >= loss) rise.increase -= in_outages;
    if (is_limited(limits_.counters, rise.name))
      return !over_limits(limits_.counters, {&rise, 1}).empty();
    return severity >= loss && rise.increase > (severity == loss ? limits_.losses : 0);
  }

  void add(const std::string& text, failure kind = failure::missed_limit) const {
    into_.push_back({nic_, kind, summary_.name_of(nic_) + ' ' + text});
  }

  const soak_summary& summary_;
  const soak_limits& limits_;
  std::size_t nic_;
  const nic_totals& totals_;
  std::vector<soak_finding>& into_;
};

/// The median of a good NIC of that model.
double usual_gbps_of(std::uint32_t part_id, const std::vector<soak_nic>& nics,
                     const std::vector<nic_totals>& all) {
  std::vector<double> medians;
  for (std::size_t nic = 0; nic < all.size(); ++nic) {
    const std::optional<double> median = all[nic].median_gbps;
    if (median && nics[nic].part_id == part_id) medians.push_back(*median);
  }
  return good_rate_among(medians);
}

}  // namespace

std::string gbps_text(double gbps) {
  return fmt::format("{:.{}f}", gbps, gbps > 0 && gbps < 0.1 ? 5 : 2);
}

soak_summary::soak_summary(soak_start start)
    : start_(std::move(start)), nics_(start_.nics.size()) {}

void soak_summary::settled_intervals::add(const pending_interval& interval) {
  const nic_interval& figures = interval.figures;
  add_increases(totals.counters, figures.counters);
  add_increases(totals.peer_counters, figures.peer_counters);
  if (interval.in_outage || interval.follows_outage) {
    add_increases(totals.in_outages, figures.counters);
    add_increases(totals.peer_in_outages, figures.peer_counters);
  }
  if (interval.in_outage || !interval.is_whole) return;
  kbps.record(static_cast<std::uint64_t>(std::round(std::min(figures.gbps, 1e6) * 1e6)));
  if (!totals.worst_gbps || figures.gbps < totals.worst_gbps->value)
    totals.worst_gbps = {figures.gbps, interval.time};
  if (figures.probes != 0 && (!totals.worst_p99_us || figures.p99_us > totals.worst_p99_us->value))
    totals.worst_p99_us = {figures.p99_us, interval.time};
}

void soak_summary::add(const soak_interval& interval) {
  // A stall becomes an outage only after the timeout. The count protects against a damaged log.
  const double settled_before_s = interval.elapsed_s - (2 * start_.timeout_s) - 1;
  constexpr std::size_t max_pending = 100'000;
  elapsed_s_ = interval.elapsed_s;
  for (std::size_t index = 0; index < nics_.size(); ++index) {
    nic_state& nic = nics_[index];
    const double began_s = interval.elapsed_s - interval.duration_s;
    const bool in_outage = nic.settled.totals.is_down || nic.recovered_at_s > began_s;
    nic.pending.push_back(
        {interval.time, interval.elapsed_s, interval.duration_s >= start_.interval_s / 2, in_outage,
         nic.recovered_at_s > began_s - counter_delay_s, interval.nics.at(index)});
    while (!nic.pending.empty() &&
           (nic.pending.front().elapsed_s < settled_before_s || nic.pending.size() > max_pending)) {
      nic.settled.add(nic.pending.front());
      nic.pending.pop_front();
    }
  }
}

void soak_summary::add(const soak_event& event) {
  nic_state& nic = nics_.at(event.nic);
  nic_totals& totals = nic.settled.totals;
  if (event.kind == soak_event_kind::recovery) {
    totals.is_down = false;
    totals.outage_s += event.outage_s;
    nic.recovered_at_s = event.elapsed_s;
    return;
  }
  if (event.kind == soak_event_kind::corruption) {
    if (++totals.corruptions == 1) totals.first_corruption = event;
  } else if (++totals.outages == 1) {
    totals.first_outage = event;
  }
  if (!std::exchange(totals.is_down, true)) nic.down_since_s = event.elapsed_s;
  for (pending_interval& each : nic.pending)
    each.in_outage = each.in_outage || each.elapsed_s > event.elapsed_s;
}

std::string soak_summary::name_of(std::size_t nic) const {
  const soak_nic& ends = start_.nics.at(nic);
  return ends.port == 1 ? ends.device : fmt::format("{}:{}", ends.device, ends.port);
}

nic_totals soak_summary::totals_of(std::size_t nic) const {
  const nic_state& state = nics_.at(nic);
  settled_intervals all = state.settled;
  for (const pending_interval& each : state.pending) all.add(each);
  if (all.kbps.count() != 0) all.totals.median_gbps = all.kbps.percentile(500) / 1e6;
  if (all.kbps.count() >= 100) all.totals.low_gbps = all.kbps.percentile(50) / 1e6;
  if (all.totals.is_down) all.totals.outage_s += std::max(0.0, elapsed_s_ - state.down_since_s);
  return std::move(all.totals);
}

std::vector<soak_finding> soak_summary::findings() const {
  std::vector<nic_totals> all;
  all.reserve(nics_.size());
  for (std::size_t nic = 0; nic < nics_.size(); ++nic) all.push_back(totals_of(nic));
  std::vector<soak_finding> found;
  const auto judge = [&](std::size_t nic) { return nic_judge(*this, nic, all[nic], found); };
  for (std::size_t nic = 0; nic < all.size(); ++nic) judge(nic).judge_data();
  for (std::size_t nic = 0; nic < all.size(); ++nic) judge(nic).judge_outages();
  for (std::size_t nic = 0; nic < all.size(); ++nic) {
    judge(nic).judge_bandwidth(usual_gbps_of(start_.nics[nic].part_id, start_.nics, all));
    judge(nic).judge_latency();
    judge(nic).judge_counters(all[nic].counters, all[nic].in_outages, "client");
    judge(nic).judge_counters(all[nic].peer_counters, all[nic].peer_in_outages, "server");
  }
  return found;
}

std::optional<error> soak_summary::verdict() const {
  const std::vector<soak_finding> found = findings();
  if (found.empty()) return std::nullopt;
  const std::string others =
      found.size() == 1 ? "" : fmt::format(" (and {})", counted(found.size() - 1, "more finding"));
  return error(found.front().kind, found.front().text + others);
}

}  // namespace verbench::tools::results
