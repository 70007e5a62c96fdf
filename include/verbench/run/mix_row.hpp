#pragma once
// Sets a mix's loop up for one row, and turns what the loop found into that row's figures.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_result.hpp>
#include <verbench/kernel/requests/request.hpp>
#include <verbench/measure/statistics.hpp>

namespace verbench::detail {

inline constexpr std::chrono::seconds idle_probe_time{1};

/// `per_s` is the load of all threads together, or 0 for a closed loop.
inline void offer_load(request_args& args, const timebase& clock, double per_s) {
  args.gap = per_s == 0 ? 0 : 1e9 / clock.ns_per_tick() / per_s * args.all_qps;
}

inline void offer_probes(request_args& args, const timebase& clock, const settings& settings) {
  if (!settings.probe_per_s) return;
  args.probe_gap =
      1e9 / clock.ns_per_tick() / static_cast<double>(*settings.probe_per_s) * settings.threads;
}

/// Returns how long a timed loop may post. What fell due in an open loop's last moments may still
/// be posted a little later, so that a stall at the end shows in the latency like any other.
inline ticks offer_for(request_args& args, ticks duration) {
  args.offered_for = args.gap != 0 && duration != 0 ? duration : never;
  return args.gap != 0 ? duration + (duration / 20) : duration;
}

inline std::optional<latency_figures> figures_of(const histogram& samples, const timebase& clock) {
  if (samples.count() == 0) return std::nullopt;
  latency_figures figures = summarise(samples, clock, false);
  // A sweep has dozens of histograms, each of which spans decades. So neighbours within 1% merge.
  std::vector<histogram_bucket> merged;
  double lowest_us = 0;
  for (const histogram_bucket& next : figures.histogram) {
    if (merged.empty() || next.us > 1.01 * lowest_us) {
      lowest_us = merged.emplace_back(next).us;
      continue;
    }
    histogram_bucket& last = merged.back();
    last.count += next.count;
    last.us +=
        (next.us - last.us) * static_cast<double>(next.count) / static_cast<double>(last.count);
  }
  figures.histogram = std::move(merged);
  return figures;
}

/// A percentile that no sample lies beyond is only the maximum, and so cannot meet an SLO.
/// A `lost` request never arrives, so it uses up the share that may be slower than the limit.
inline void judge_slo(const latency_slo& slo, const histogram& samples, std::uint64_t lost,
                      const timebase& clock, load_figures& load) {
  const auto per_mille = static_cast<unsigned>(std::lround(slo.percentile * 10));
  load.meets_slo = false;
  if (samples.count() * (1000 - per_mille) < 1000) return;
  const std::uint64_t with_lost =
      per_mille + (((1000 * lost) + samples.count() - 1) / samples.count());
  const auto within_samples = static_cast<unsigned>(std::min<std::uint64_t>(with_lost, 1000));
  load.slo_us = samples.percentile(within_samples) * clock.ns_per_tick() / 1000;
  load.meets_slo = with_lost <= 1000 && *load.slo_us <= slo.limit_us && !load.overloaded;
}

/// `made` must have its bandwidth, and its `load` if the loop was open.
inline void add_classes(const settings& settings, const loop_result& found, const timebase& clock,
                        row& made) {
  const double per_s = made.bandwidth ? made.bandwidth->messages_per_s : 0;
  histogram of_all;
  for (std::size_t i = 0; i < settings.mix.size(); ++i) {
    class_figures& each = made.classes.emplace_back(class_figures{settings.mix[i]});
    each.messages = found.sent_by_class.at(i);
    each.messages_per_s = per_s * static_cast<double>(each.messages) /
                          static_cast<double>(std::max<std::uint64_t>(found.sent, 1));
    each.latency = figures_of(found.latency_by_class.at(i), clock);
    // With many in flight, the rate is not the reciprocal of the latency.
    if (each.latency) each.latency->round_trips_per_s = each.messages_per_s;
    of_all.add(found.latency_by_class[i]);
  }
  made.latency = figures_of(of_all, clock);
  if (made.latency) made.latency->round_trips_per_s = per_s;
  if (!made.load) return;
  made.load->unsent = found.load.unsent;
  made.load->overloaded = found.load.unsent != 0 || found.load.excess_wait > 0;
  if (settings.slo)
    judge_slo(*settings.slo, of_all, made.from_client.lost().value_or(0), clock, *made.load);
}

inline std::optional<latency_figures> probe_latency(const settings& settings,
                                                    const loop_result& found,
                                                    const timebase& clock) {
  std::optional<latency_figures> figures = figures_of(found.latency_by_class.back(), clock);
  if (figures) figures->round_trips_per_s = static_cast<double>(settings.probe_per_s.value_or(0));
  return figures;
}

}  // namespace verbench::detail
