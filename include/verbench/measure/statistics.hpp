#pragma once
// From samples and counts to the figures of a row.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/histogram.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::detail {

inline latency_figures summarise(const histogram& round_trips, const timebase& clock, bool halved) {
  latency_figures figures;
  figures.samples = round_trips.count();
  figures.halved = halved;
  if (figures.samples == 0) return figures;

  const double us_per_tick = clock.ns_per_tick() / (halved ? 2000 : 1000);
  figures.min_us = static_cast<double>(round_trips.min()) * us_per_tick;
  figures.max_us = static_cast<double>(round_trips.max()) * us_per_tick;
  figures.median_us = round_trips.percentile(500) * us_per_tick;
  figures.mean_us = round_trips.mean() * us_per_tick;
  figures.stdev_us = round_trips.standard_deviation() * us_per_tick;
  figures.p99_us = round_trips.percentile(990) * us_per_tick;
  figures.p99_9_us = round_trips.percentile(999) * us_per_tick;
  figures.ticks_per_us = 1000 / clock.ns_per_tick();
  figures.round_trips_per_s = 1e9 / (round_trips.mean() * clock.ns_per_tick());
  round_trips.for_each_bucket([&](double value, std::uint64_t count) {
    figures.histogram.push_back({value * us_per_tick, count});
  });
  return figures;
}

/// Adds the samples themselves, which give exact percentiles in place of the histogram's.
inline void add_samples(latency_figures& figures, std::span<const ticks> samples) {
  if (samples.empty()) return;
  const double ticks_per_us = figures.ticks_per_us * (figures.halved ? 2 : 1);
  for (const ticks sample : samples)
    figures.samples_us.push_back(static_cast<double>(sample) / ticks_per_us);
  std::vector<double> sorted = figures.samples_us;
  std::ranges::sort(sorted);
  const auto percentile = [&](std::size_t per_mille) {
    return sorted[((sorted.size() * per_mille) - 1) / 1000];
  };
  figures.min_us = sorted.front();
  figures.max_us = sorted.back();
  figures.median_us = percentile(500);
  figures.p99_us = percentile(990);
  figures.p99_9_us = percentile(999);
}

/// In messages per second.
struct rates {
  double average = 0;
  double peak = 0;

  friend rates operator+(rates a, rates b) { return {a.average + b.average, a.peak + b.peak}; }
};

inline bandwidth_figures in_bytes(rates messages, double size) {
  return {messages.average, messages.peak, messages.average * size, messages.peak * size};
}

/// The share of the messages that arrived. Lost messages do not count as bandwidth.
inline double delivered_share(const traffic& flow) {
  if (flow.sent == 0) return 1;
  return 1 - (static_cast<double>(flow.lost().value_or(0)) / static_cast<double>(flow.sent));
}

/// The rates of one direction as its sender timed them. Without those, the receiver's.
inline rates sender_rates(const traffic& flow) {
  if (!flow.at_sender && flow.at_receiver)
    return {flow.at_receiver->average_per_s(), flow.at_receiver->peak_per_s};
  const throughput sent = flow.at_sender.value_or(throughput{});
  const double average = sent.average_per_s() * delivered_share(flow);
  if (flow.lost().value_or(0) == 0 || !flow.at_receiver) return {average, sent.peak_per_s};
  // Only the receiver knows in which windows the losses fell.
  return {average, std::max(average, flow.at_receiver->peak_per_s)};
}

/// The rates of one direction as its receiver timed them. If it polled only once, the sender's.
inline rates receiver_rates(const traffic& flow) {
  if (!flow.at_receiver || flow.at_receiver->messages == 0) return sender_rates(flow);
  return {flow.at_receiver->average_per_s(), flow.at_receiver->peak_per_s};
}

/// The messages between two times, assuming a constant rate within each interval.
inline double messages_between(const throughput& side, std::uint64_t from_ns, std::uint64_t to_ns) {
  double messages = 0;
  std::uint64_t begin = side.start_ns;
  for (const interval& part : side.intervals) {
    const std::uint64_t end = begin + part.duration_ns;
    if (std::max(begin, from_ns) < std::min(end, to_ns)) {
      const std::uint64_t overlap = std::min(end, to_ns) - std::max(begin, from_ns);
      messages += static_cast<double>(part.messages) * static_cast<double>(overlap) /
                  static_cast<double>(part.duration_ns);
    }
    begin = end;
  }
  return messages;
}

/// The rates of both directions together. A counted run is measured from the first start to the
/// last end. A timed run also has traffic in its margins, so it is measured where the directions
/// overlap.
inline rates combined_rates(const traffic& one_way, const traffic& other_way, bool timed) {
  const throughput a = one_way.at_sender.value_or(throughput{});
  const throughput b = other_way.at_sender.value_or(throughput{});
  const auto rate_between = [&](std::uint64_t from_ns, std::uint64_t to_ns) {
    if (to_ns <= from_ns) return 0.0;
    const double messages = (messages_between(a, from_ns, to_ns) * delivered_share(one_way)) +
                            (messages_between(b, from_ns, to_ns) * delivered_share(other_way));
    return messages * 1e9 / static_cast<double>(to_ns - from_ns);
  };

  const std::uint64_t a_end = a.start_ns + a.duration_ns;
  const std::uint64_t b_end = b.start_ns + b.duration_ns;
  const std::uint64_t last_start = std::max(a.start_ns, b.start_ns);
  const std::uint64_t first_end = std::min(a_end, b_end);
  rates both;
  both.average = timed && last_start < first_end
                     ? rate_between(last_start, first_end)
                     : rate_between(std::min(a.start_ns, b.start_ns), std::max(a_end, b_end));
  both.peak = both.average;
  for (const throughput* side : {&a, &b}) {
    std::uint64_t begin = side->start_ns;
    for (const interval& part : side->intervals) {
      both.peak = std::max(both.peak, rate_between(begin, begin + part.duration_ns));
      begin += part.duration_ns;
    }
  }
  return both;
}

}  // namespace verbench::detail
