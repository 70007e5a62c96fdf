#include "report/soak/timeline.hpp"

#include <algorithm>
#include <utility>

#include "common/escape.hpp"

namespace verbench::tools::report {
namespace {

/// Outages are drawn apart if at least this share of the soak lies between them.
constexpr std::size_t outage_resolution = 200;

void add_rises(rises_by_step& all, const std::vector<counter>& rises, std::size_t step) {
  for (const counter& each : rises) {
    if (all.size() == nic_timeline::max_counters && !all.contains(each.name)) continue;
    std::vector<double>& by_step = all[each.name];
    by_step.resize(step + 1);
    by_step[step] += static_cast<double>(each.increase);
  }
}

template <class Item, class Merge>
void merge_pairs(std::vector<Item>& items, Merge merge) {
  for (std::size_t at = 0; at < items.size(); at += 2) {
    items[at / 2] = items[at];
    if (at + 1 < items.size()) merge(items[at / 2], items[at + 1]);
  }
  items.resize((items.size() + 1) / 2);
}

}  // namespace

void time_step::merge(const time_step& other) {
  from_s = std::min(from_s, other.from_s);
  to_s = std::max(to_s, other.to_s);
  measured_s += other.measured_s;
  gigabits += other.gigabits;
  lowest_gbps = std::min(lowest_gbps, other.lowest_gbps);
  p50_us = std::max(p50_us, other.p50_us);
  p99_us = std::max(p99_us, other.p99_us);
  max_us = std::max(max_us, other.max_us);
}

void nic_timeline::add(const results::soak_interval& interval, const results::nic_interval& figures,
                       bool is_whole) {
  if (intervals_ == max_steps * intervals_per_step) halve_steps();
  const std::size_t step = intervals_++ / intervals_per_step;
  time_step added{.from_s = interval.elapsed_s - interval.duration_s,
                  .to_s = interval.elapsed_s,
                  .p50_us = figures.p50_us,
                  .p99_us = figures.p99_us,
                  .max_us = figures.max_us};
  if (is_whole) {
    added.measured_s = interval.duration_s;
    added.gigabits = figures.gbps * interval.duration_s;
    added.lowest_gbps = figures.gbps;
  }
  steps.resize(step + 1);
  steps[step].merge(added);
  add_rises(counters, figures.counters, step);
  add_rises(peer_counters, figures.peer_counters, step);
}

void nic_timeline::halve_steps() {
  intervals_per_step *= 2;
  merge_pairs(steps, [](time_step& first, const time_step& second) { first.merge(second); });
  for (rises_by_step* end : {&counters, &peer_counters}) {
    for (auto& [name, by_step] : *end)
      merge_pairs(by_step, [](double& first, double second) { first += second; });
  }
}

void nic_timeline::add(const results::soak_event& event) {
  close(event.elapsed_s, true);
  if (event.kind == results::soak_event_kind::recovery) return;
  open_ = {.began = event, .number = ++interruptions};
  open_->began.cause = legible(event.cause);
}

void nic_timeline::close(double until_s, bool has_ended) {
  if (!open_) return;
  interruption closed = std::exchange(open_, std::nullopt).value();
  const double from_s = closed.began.elapsed_s;
  closed.lasted_s = std::max(0.0, until_s - from_s);
  closed.has_ended = has_ended;
  outages.push_back({from_s, from_s + closed.lasted_s});
  if (outages.size() > 2 * outage_resolution) join_close_outages(0);
  if (listed.size() < max_listed) listed.push_back(closed);
  if (!longest_ || closed.lasted_s > longest_->lasted_s) longest_ = std::move(closed);
}

/// Leaves at most `outage_resolution` + 1 spans.
void nic_timeline::join_close_outages(double elapsed_s) {
  std::vector<outage_span> apart = std::exchange(outages, {});
  std::ranges::sort(apart, {}, &outage_span::from_s);
  for (const outage_span& each : apart) elapsed_s = std::max(elapsed_s, each.to_s);
  for (const outage_span& each : apart) {
    if (outages.empty() || each.from_s - outages.back().to_s > elapsed_s / outage_resolution) {
      outages.push_back(each);
    } else {
      outages.back().to_s = std::max(outages.back().to_s, each.to_s);
      outages.back().count += each.count;
    }
  }
}

void nic_timeline::finish(double elapsed_s) {
  close(elapsed_s, false);
  join_close_outages(elapsed_s);
  if (longest_ && longest_->number > max_listed) listed.push_back(*longest_);
}

}  // namespace verbench::tools::report
