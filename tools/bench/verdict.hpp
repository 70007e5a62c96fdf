#pragma once
// Checks a run against --limit_bw, --limit_msgrate, --limit_lat, --limit_counter, --load and --slo.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// A row's average, in the unit that the table shows. Empty if this side has no such figure.
inline std::optional<double> figure_of(const row& done, output_metric wanted,
                                       const report::style& look) {
  if (done.latency) return done.latency->mean_us * look.per_us(*done.latency);
  if (!done.bandwidth) return std::nullopt;
  return wanted == output_metric::bandwidth ? look.in_unit(done.bandwidth->bytes_per_s)
                                            : done.bandwidth->messages_per_s / 1e6;
}

/// A sweep is meant to reach a load that the link cannot carry. A load that was asked for is not.
inline void check_load(const result& run) {
  if (run.side == role::server) return;
  for (const row& done : run.rows) {
    if (!run.settings.load_per_s || !done.load || !done.load->overloaded) continue;
    throw error(failure::missed_limit,
                fmt::format("the load of {} requests/s was not carried: {:.0f} a second completed, "
                            "so the latency is that of a backlog that grows with the run",
                            *run.settings.load_per_s,
                            done.bandwidth.value_or(bandwidth_figures{}).messages_per_s),
                "lower --load, add --threads or -q, or find the highest rate with --load sweep");
  }
  if (const std::string verdict = report::slo_verdict(run);
      !verdict.empty() && !highest_load_within_slo(run))
    throw error(failure::missed_limit, verdict);
}

/// Checks each row as it arrives, because an endless run keeps only its latest rows.
///
/// Each round or interval must meet each limit. Within a round the best size counts, as in
/// perftest.
class limit_checker {
 public:
  limit_checker(const pass_limits& required, report::bandwidth_unit unit)
      : look_(unit), counter_limits_(required.counters) {
    if (const auto value = required.bandwidth)
      limits_.push_back({output_metric::bandwidth, "--limit_bw", look_.unit_name(), *value});
    if (const auto value = required.message_rate_mpps)
      limits_.push_back({output_metric::message_rate, "--limit_msgrate", "Mpps", *value});
    if (const auto value = required.latency_us)
      limits_.push_back({output_metric::latency, "--limit_lat", "usec", *value});
  }

  void add(const result& run, const row& done) {
    const bool only_replies = run.settings.mode == test_mode::bursts && run.side == role::server;
    const bool has_table = !report::header(run).empty() && !only_replies;
    const auto figure_in_row = [&](output_metric kind) {
      return done.peer_latency ? done.peer_latency->mean_us : figure_of(done, kind, look_);
    };
    if (!has_table && !done.peer_latency && rounds_ == 0) return;  // The peer sent no figure.
    // In a validated ping-pong, a batch of one message gives the answering side no sample.
    const bool peer_has_figure = run.settings.data_validation && done.from_client.sent != 0;
    if (peer_has_figure || figure_in_row(output_metric::message_rate).value_or(0) > 0)
      has_figure_ = true;

    const bool ends_round = done.size == run.settings.sizes.back();
    if (ends_round) ++rounds_;
    for (limit& each : limits_) {
      const std::optional<double> own = figure_in_row(each.kind);
      if (each.is_better(own, each.best_of_round)) each.best_of_round = own;
      if (!ends_round) continue;
      const std::optional<double> best = std::exchange(each.best_of_round, std::nullopt);
      // Pacing can leave an interval without a round trip. A real stall shows in the next sample.
      if (!each.is_better(each.value, best) || (!best && run.settings.paced)) continue;
      if (each.misses++ == 0 || each.is_better(each.worst, best)) {
        each.worst = best;
        each.worst_round = done.round;
      }
    }
  }

  /// Throws if a limit was missed or could not be checked, or if no row has a figure.
  void check(const result& run) const {
    // Stock perftest sends a passive side no figures in an endless run or a latency test.
    const bool gets_no_figures = !run.peer.perftest_version.empty() &&
                                 !run.settings.sizes.empty() &&
                                 run.settings.tx_depth + run.settings.rx_depth == 0;
    if (run.rows.empty() && !gets_no_figures)
      throw_failure("the run has no figure, since it was stopped before its first row");
    for (const limit& each : limits_) {
      if (rounds_ == 0) {
        throw_unsupported(
            fmt::format("{} was not checked, since this side got no figure from its peer",
                        each.flag),
            fmt::format("give {} to the side that prints the table", each.flag));
      }
      if (each.misses == 0) continue;
      const std::string found =
          each.worst ? fmt::format("{:g} {}", *each.worst, each.unit) : "with no round trip";
      std::string cause =
          fmt::format("the best average, {}, misses {} {:g}", found, each.flag, each.value);
      if (rounds_ > 1) {
        cause += fmt::format(" in {0} {1}, the worst of {2} that miss it in {3} {0}s",
                             run.settings.endless ? "interval" : "round", each.worst_round,
                             each.misses, rounds_);
      }
      throw error(failure::missed_limit, cause);
    }
    if (rounds_ != 0 && !has_figure_)
      throw_failure("the run has no figure, since no message fell in any measured window");
    check_load(run);
    check_counter_limits(run, counter_limits_);
  }

 private:
  struct limit {
    output_metric kind;
    std::string_view flag;
    std::string_view unit;
    double value;
    std::optional<double> best_of_round{};  ///< Empty if no round trip ended in this round.
    std::optional<double> worst{};
    std::uint32_t worst_round = 0;
    std::uint32_t misses = 0;

    [[nodiscard]] bool is_better(std::optional<double> a, std::optional<double> b) const {
      if (!a || !b) return a.has_value();
      return kind == output_metric::latency ? *a < *b : *a > *b;
    }
  };

  report::style look_;
  std::vector<counter_limit> counter_limits_;
  std::vector<limit> limits_;
  std::uint32_t rounds_ = 0;  ///< The rounds for which this side had figures.
  bool has_figure_ = false;
};

/// Checks all rows of a finished run.
/// The notices of `half_checked_limits`. With --strict, it throws the first instead.
inline std::vector<std::string> accept_half_checked(const result& run,
                                                    const benchmark_arguments& args) {
  std::vector<std::string> notices = half_checked_limits(run, args.limits.counters);
  if (args.strict && !notices.empty())
    throw_unsupported(notices.front(), "leave --strict out to accept that");
  return notices;
}

inline void check_limits(const result& run, const pass_limits& required,
                         report::bandwidth_unit unit) {
  limit_checker checker(required, unit);
  for (const row& done : run.rows) checker.add(run, done);
  checker.check(run);
}

}  // namespace verbench::tools
