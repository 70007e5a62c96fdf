#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/soak/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_counter_strips = 8;

using seconds_as_double = std::chrono::duration<double>;

/// A point in the middle of each step for which `figure` is not empty.
template <class Figure>
std::vector<point> step_curve(const nic_timeline& timeline, Figure figure) {
  std::vector<point> points;
  for (const time_step& step : timeline.steps) {
    const std::optional<double> value = figure(step);
    if (!value) continue;
    if (timeline.steps.size() == 1) return {{step.from_s, {*value}}, {step.to_s, {*value}}};
    points.push_back({std::midpoint(step.from_s, step.to_s), {*value}});
  }
  return points;
}

std::vector<point> lowest_bandwidth(const nic_timeline& timeline) {
  return step_curve(timeline, [](const time_step& step) {
    return step.measured_s > 0 ? std::optional(step.lowest_gbps) : std::nullopt;
  });
}

std::vector<point> mean_bandwidth(const nic_timeline& timeline) {
  return step_curve(timeline, [](const time_step& step) {
    return step.measured_s > 0 ? std::optional(step.gigabits / step.measured_s) : std::nullopt;
  });
}

std::vector<point> highest_latency(const nic_timeline& timeline, double time_step::* which) {
  return step_curve(timeline, [&](const time_step& step) {
    return step.*which > 0 ? std::optional(step.*which) : std::nullopt;
  });
}

/// All NICs of a soak share their axes, so that their charts can be compared at a glance.
class soak_plotter {
 public:
  soak_plotter(const soak_details& soak, double elapsed_s) : soak_(soak) {
    double most_gbps = soak.start.limits.gbps.value_or(0);
    double least_us = std::numeric_limits<double>::infinity();
    double most_us = 0;
    for (const shown_nic& nic : soak.nics) {
      for (const point& each : mean_bandwidth(nic.timeline))
        most_gbps = std::max(most_gbps, each.y.middle);
      for (const time_step& step : nic.timeline.steps) {
        if (step.p50_us > 0) least_us = std::min(least_us, step.p50_us);
        most_us = std::max(most_us, step.max_us);
      }
    }
    const double start_s = seconds_as_double(soak.start.time.time_since_epoch()).count();
    time_ = {"Time, from " + clock_text(soak.start.time), scale::of_clock(start_s, elapsed_s)};
    gbps_ = {"Gb/s", scale::linear(most_gbps)};
    us_ = {"µs", scale::logarithmic(std::min(least_us, most_us), most_us)};
  }

  [[nodiscard]] std::string overview() const {
    std::vector<series> lines;
    std::vector<strip> strips;
    for (const shown_nic& nic : soak_.nics) {
      lines.push_back({nic.name, lines.size(), lowest_bandwidth(nic.timeline)});
      strips.push_back(outages_of(nic));
      strips.back().name = fmt::format("{}: {}", nic.name, count_of(nic.totals.outages, "outage"));
      if (nic.totals.corruptions != 0)
        strips.back().name += ", " + count_of(nic.totals.corruptions, "corruption");
    }
    std::string html;
    if (lines.size() <= pen_count)
      html += line_chart(heading("Bandwidth", soak_.nics.front(), "the lowest"), time_, gbps_,
                         lines, {});
    return html + strip_chart({"Outages"}, time_, strips);
  }

  [[nodiscard]] std::string bandwidth(const shown_nic& nic) const {
    std::vector<series> lines =
        worst_marker(nic.totals.worst_gbps, "worst without an outage", "Gb/s");
    const bool is_thinned = nic.timeline.intervals_per_step > 1;
    if (is_thinned) lines.push_back({"mean", 2, mean_bandwidth(nic.timeline)});
    lines.push_back({is_thinned ? "lowest" : "each interval", 0, lowest_bandwidth(nic.timeline)});
    std::vector<reference> levels;
    if (const std::optional<double> limit = soak_.start.limits.gbps)
      levels.push_back({*limit, fmt::format("limit, {:g} Gb/s", *limit)});
    return line_chart(heading("Bandwidth of " + nic.name, nic, "the mean and the lowest"), time_,
                      gbps_, lines, levels, {}, outages_of(nic));
  }

  [[nodiscard]] std::string latency(const shown_nic& nic) const {
    std::vector<series> lines =
        worst_marker(nic.totals.worst_p99_us, "worst p99 without an outage", "µs");
    lines.push_back({"p99", 0, highest_latency(nic.timeline, &time_step::p99_us)});
    lines.push_back({"p50", 4, highest_latency(nic.timeline, &time_step::p50_us)});
    lines.push_back({"max", 7, highest_latency(nic.timeline, &time_step::max_us)});
    if (lines.back().points.empty()) return {};
    std::vector<reference> levels;
    if (const std::optional<double> limit = soak_.start.limits.p99_us)
      levels.push_back({*limit, fmt::format("limit, {:g} µs", *limit)});
    strip shaded = outages_of(nic);
    for (stretch& each : shaded.stretches) each.tip.clear();
    return line_chart(heading("Latency of " + nic.name, nic, "the highest"), time_, us_, lines,
                      levels, {}, shaded);
  }

  /// Each counter has its own scale, since one flap matters more than a million corrected bits.
  [[nodiscard]] std::string counters(const shown_nic& nic, role side) const {
    const rises_by_step& all =
        side == role::client ? nic.timeline.counters : nic.timeline.peer_counters;
    std::vector<strip> strips;
    for (const risen_counter& each : risen_counters(nic)) {
      const auto found = all.find(each.name);
      if (each.side != side || found == all.end() || strips.size() == max_counter_strips) continue;
      strips.push_back({fmt::format("{} +{}", legible(each.name, 50),
                                    compact_number(static_cast<double>(each.rise))),
                        bars_of(found->second, nic.timeline),
                        each.severity >= detail::counter_severity::loss});
    }
    if (strips.empty()) return {};
    caption title{fmt::format("Counters of {} on the {}", nic.name, name(side))};
    if (strips.size() < all.size())
      title.remarks.push_back(fmt::format("the {} gravest", strips.size()));
    return strip_chart(title, time_, strips);
  }

 private:
  [[nodiscard]] static caption heading(std::string title, const shown_nic& nic,
                                       std::string_view kept) {
    caption made{std::move(title)};
    if (nic.timeline.intervals_per_step > 1)
      made.remarks.push_back(fmt::format("{} of each {}", kept,
                                         count_of(nic.timeline.intervals_per_step, "interval")));
    if (nic.ends.software) made.remarks.emplace_back("software device");
    return made;
  }

  [[nodiscard]] strip outages_of(const shown_nic& nic) const {
    strip shaded{"outage"};
    for (const outage_span& each : nic.timeline.outages) {
      const auto began = soak_.start.time + std::chrono::round<std::chrono::milliseconds>(
                                                seconds_as_double(each.from_s));
      shaded.stretches.push_back(
          {each.from_s, each.to_s, 1,
           fmt::format("{}: {} in {}", clock_text(began), count_of(each.count, "outage"),
                       duration_text(each.to_s - each.from_s))});
    }
    return shaded;
  }

  /// Empty after a step of the clock, since the figure's time then has no place on the axis.
  [[nodiscard]] std::vector<series> worst_marker(const std::optional<results::timed_figure>& worst,
                                                 std::string name, std::string_view unit) const {
    if (!worst || soak_.clock_step_s > 1) return {};
    const double ended_s = seconds_as_double(worst->time - soak_.start.time).count();
    const point marked{
        ended_s - (soak_.start.interval_s / 2),
        {worst->value},
        fmt::format("{}: {} {}", clock_text(worst->time), rounded(worst->value), unit)};
    return {{std::move(name), 1, {marked}}};
  }

  [[nodiscard]] static std::vector<stretch> bars_of(const std::vector<double>& rises,
                                                    const nic_timeline& timeline) {
    constexpr double heights = 7;  // As many as can be told apart.
    const double most = std::ranges::max(rises);
    std::vector<stretch> bars;
    for (std::size_t at = 0; at < rises.size(); ++at) {
      if (rises[at] == 0) continue;
      const double height = std::ceil(heights * rises[at] / most) / heights;
      const time_step& step = timeline.steps[at];
      if (at > 0 && rises[at - 1] != 0 && bars.back().height == height) {
        bars.back().to = step.to_s;
      } else {
        bars.push_back({step.from_s, step.to_s, height});
      }
    }
    return bars;
  }

  const soak_details& soak_;
  axis time_;
  axis gbps_;
  axis us_;
};

}  // namespace

std::string timeline_charts(const soak_details& soak, double elapsed_s) {
  if (soak.nics.front().timeline.steps.empty()) return {};
  const soak_plotter plot(soak, elapsed_s);
  std::string html;
  if (soak.nics.size() > 1)
    html += "<article><h3>All NICs</h3>\n" + chart_grid(plot.overview()) + "</article>\n";
  for (const shown_nic& nic : soak.nics) {
    html += fmt::format(
        "<article><h3>{}</h3>\n{}</article>\n", html_text(nic.name),
        chart_grid(plot.bandwidth(nic) + plot.latency(nic) + plot.counters(nic, role::client) +
                   plot.counters(nic, role::server)));
  }
  return html;
}

}  // namespace verbench::tools::report
