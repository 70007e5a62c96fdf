#include "bench/summary.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace verbench::tools {
namespace {

std::string asked_and_achieved(const result& run, const row& done, const rate_cap& limit) {
  constexpr std::array<std::string_view, 3> units{"Gb/s", "MiB/s", "messages/s"};
  const double per_s = done.bandwidth ? done.bandwidth->messages_per_s
                                      : done.latency.value_or(latency_figures{}).round_trips_per_s;
  // The limit applies to each sending side. A hardware limit applies to each QP.
  const double senders = (run.settings.bidirectional ? 2 : 1) *
                         (limit.by == rate_limiter::software ? 1.0 : run.settings.queue_pairs);
  return fmt::format("asked for {:g} {} and achieved {:.6g}", limit.value * senders,
                     units.at(static_cast<std::size_t>(limit.unit)),
                     limit.value * per_s / limit.messages_per_s(done.size));
}

}  // namespace

double measured_seconds(const result& run, const row& done) {
  if (const auto& time = done.latency; time && time->round_trips_per_s > 0)
    return static_cast<double>(time->samples) / time->round_trips_per_s;
  const bool shows_receiver = !sends_messages(run);
  double longest_ns = 0;
  for (const traffic& flow : {done.from_client, done.from_server.value_or(traffic{})}) {
    const auto& timed = shows_receiver && flow.at_receiver ? flow.at_receiver : flow.at_sender;
    if (timed) longest_ns = std::max(longest_ns, static_cast<double>(timed->duration_ns));
  }
  return longest_ns / 1e9;
}

std::string summary_of(const result& run, const options& opts, double seconds) {
  const row& last = run.rows.back();
  std::vector<std::string> parts;
  if (last.bandwidth && last.bandwidth->share_of_line_rate)
    parts.push_back(
        fmt::format("{:.3g}% of the line rate", *last.bandwidth->share_of_line_rate * 100));
  if (opts.rate_limit) parts.push_back(asked_and_achieved(run, last, *opts.rate_limit));
  if (const auto& time = last.latency; time && run.settings.duration_s != 0) {
    parts.push_back(fmt::format("median {:.2f}, 99% {:.2f}, 99.9% {:.2f} and max {:.2f} usec",
                                time->median_us, time->p99_us, time->p99_9_us, time->max_us));
  }
  std::string measured = fmt::format("measured {:.{}f} s", seconds, seconds < 0.1 ? 6 : 2);
  if (parts.empty()) return measured;
  return fmt::format("{}; {}{}", measured, run.rows.size() > 1 ? "in the last row, " : "",
                     fmt::join(parts, "; "));
}

}  // namespace verbench::tools
