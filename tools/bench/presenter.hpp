#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/measure/result.hpp>
#include <verbench/measure/roles.hpp>
#include <verbench/report/banner.hpp>
#include <verbench/report/roce.hpp>

#include "bench/arguments.hpp"
#include "bench/classic_json.hpp"
#include "bench/progress.hpp"
#include "bench/verdict.hpp"
#include "common/output.hpp"
#include "common/whole_file.hpp"
#include "rails/pairing.hpp"

namespace verbench::tools {

/// perftest's lines for the addresses that a raw QP receives on.
inline std::string steering_lines(const frame_options& frames) {
  if (!frames.local_mac) return {};
  std::string text = fmt::format("MAC attached  : {:02X}\n", fmt::join(*frames.local_mac, ":"));
  if (frames.local_ip && frames.remote_ip) {
    text += fmt::format("spec_info - dst_ip   : {}\nspec_info - src_ip   : {}\n",
                        to_text(*frames.local_ip), to_text(*frames.remote_ip));
  }
  if (frames.local_port && frames.remote_port) {
    text += fmt::format("spec_info - dst_port : {}\nspec_info - src_port : {}\n",
                        *frames.local_port, *frames.remote_port);
  }
  return text;
}

inline std::string row_text(const result& run, const row& done, const output_options& shown) {
  const report::style& look = shown.look;
  if (shown.only) {
    const std::optional<double> value = figure_of(done, *shown.only, look);
    if (value) return fmt::format("{:.6f}\n", *value);
    return report::line(run, done, look).empty() ? "" : "nan\n";
  }
  std::string text;
  const bool has_samples = done.latency && !done.latency->samples_us.empty();
  if (has_samples && shown.unsorted_samples)
    text += report::sample_list(*done.latency, false, look);
  if (has_samples && shown.sorted_samples) text += report::sample_list(*done.latency, true, look);
  if (!text.empty()) text += report::rule(look) + report::header(run, look);
  text += report::line(run, done, look);
  if (shown.each_direction && run.settings.bidirectional)
    text += report::each_direction(run, done, look);
  for (const counter& each : done.counters)
    text += fmt::format("\t{}={}\n", to_printable(each.name), each.increase);
  return done.counters.empty() ? text : text + '\n';
}

inline std::string asked_and_achieved(const result& run, const row& done, const rate_cap& limit) {
  constexpr std::array<std::string_view, 3> units{"Gb/s", "MiB/s", "messages/s"};
  const double per_s = done.bandwidth ? done.bandwidth->messages_per_s
                                      : done.latency.value_or(latency_figures{}).round_trips_per_s *
                                            run.settings.reply_every.value_or(1);
  // The limit applies to each sending side of each NIC. A hardware limit applies to each QP.
  const auto nics = static_cast<double>(std::ranges::count(run.local.device, ',') + 1);
  const double senders = nics * (run.settings.bidirectional ? 2 : 1) *
                         (limit.by == rate_limiter::software ? 1.0 : run.settings.queue_pairs);
  return fmt::format("asked for {:g} {} and achieved {:.6g}", limit.value * senders,
                     units.at(static_cast<std::size_t>(limit.unit)),
                     limit.value * per_s / limit.messages_per_s(done.size));
}

/// A line for each part of the round trip that the NICs' timestamps show.
inline std::vector<std::string> timestamp_lines(const row& done) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view what, const std::optional<delay_figures>& time) {
    if (!time) return;
    std::string& line = lines.emplace_back(
        fmt::format("at {} bytes, {}: median {:.3f}, 99% {:.3f} and max {:.3f} usec", done.size,
                    what, time->median_us, time->p99_us, time->max_us));
    if (time->clock_uncertainty_us)
      line += fmt::format(", each within {:.3f}", *time->clock_uncertainty_us);
    if (time->negative_samples != 0)
      line += fmt::format("; {} negative samples count as 0", time->negative_samples);
  };
  const timestamp_figures parts = done.nic_timestamps.value_or(timestamp_figures{});
  add("completion to poll on the client", parts.client_poll_delay);
  add("completion to poll on the server", parts.server_poll_delay);
  add("arrival to reply at the responder's NIC", parts.responder_turnaround);
  add("the network's whole round trip", parts.network_round_trip);
  return lines;
}

/// The time that a row's figures cover, or 0 if that is unknown.
inline double measured_seconds(const result& run, const row& done) {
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

/// One line with what the table omits: the `seconds` that all rows measured and, for the last row,
/// its share of the line rate, its rate beside the rate limit, and a timed run's percentiles.
inline std::string summary_of(const result& run, const options& opts, double seconds) {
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

/// Everything that a benchmark prints while it runs.
class presenter {
 public:
  /// Takes over the callbacks of `args`, and must outlive the run.
  presenter(std::string_view program, benchmark_arguments& args)
      : program_(program), args_(args), shown_(args.output) {
    options& wanted = args.opts;
    wanted.on_notice = [this](std::string_view text) { notice(text); };
    wanted.on_listening = [this](std::uint16_t port) { listening(port); };
    wanted.on_connected = [this](const result& run) { connected(run); };
    wanted.on_row = [this](const result& run, const row& done) { row_done(run, done); };
  }

  /// Ends the table, if one was begun.
  void close() {
    progress_.end();
    if (std::exchange(table_is_open_, false)) print(report::rule(shown_.look));
  }

  /// Prints what became of an SLO. On a terminal, prints the measured time and the share of the
  /// line rate.
  void sum_up(const result& run) {
    if (const std::string verdict = report::slo_verdict(run); !verdict.empty())
      print(' ' + verdict + '\n');
    if (run.variant.is_mix()) return;
    if (::isatty(STDERR_FILENO) != 0 && measured_s_ > 0)
      notice(summary_of(run, args_.opts, measured_s_));
  }

  /// After a run on RoCE, even a failed one. A healthy run gets its one line only on a terminal, or
  /// if it set a traffic class.
  void explain_fabric(const result& run) {
    const report::roce_explanation said = report::explain_roce(run);
    for (const std::string& line : said.findings) notice("RoCE: " + line);
    const bool is_wanted =
        !said.findings.empty() || run.local.traffic_class || ::isatty(STDERR_FILENO) != 0;
    if (is_wanted && !shown_.only && !said.summary.empty()) notice("RoCE: " + said.summary);
  }

 private:
  void notice(std::string_view text) {
    std::string activity = progress_.end();
    say(program_, text);
    progress_.begin(std::move(activity));
  }

  void listening(std::uint16_t port) {
    if (args_.opts.control_port == 0U) notice(fmt::format("listening on port {}", port));
    if (!shown_.only) print(report::waiting_for_client);
  }

  void connected(const result& run) {
    note_overridden_variant(run.variant);
    if (args_.opts.keep_samples && !takes_samples(run))
      notice("-U and -H list no samples here, since only the other side takes them");
    if (!shown_.only) {
      if (run.local.software)
        notice((names_many_devices(run.local.device) ? "at least one NIC" : run.local.device) +
               " is a software device: these figures describe this CPU, not a NIC");
      if (run.settings.offered_load && run.side == role::server && !run.settings.reversed)
        notice("with --rate_limit, only the client has latency figures");
      const std::string header = report::header(run, shown_.look);
      const bool receives =
          run.settings.rx_depth != 0 && run.settings.mode != test_mode::flow_rules;
      print(report::banner(run) + (receives ? steering_lines(args_.opts.frames) : "") +
            (header.empty() ? "" : report::rule(shown_.look) + header));
      table_is_open_ = true;
    }
    show_progress(run, 0);
  }

  void row_done(const result& run, const row& done) {
    progress_.end();
    measured_s_ += measured_seconds(run, done);
    note_few_samples(run, done);
    print(row_text(run, done, shown_));
    for (const std::string& line : timestamp_lines(done)) notice(line);
    if (shown_.classic_json_path && (done.latency || done.bandwidth))
      write_whole_file(*shown_.classic_json_path, classic_json(run, done, shown_));
    const bool starts_over = done.size == run.settings.sizes.back() &&
                             (run.settings.endless || done.round < run.settings.rounds);
    show_progress(run, starts_over ? 0 : done.size);
  }

  /// Says so if the client's variant overrides this server's flags.
  void note_overridden_variant(variant_id running) {
    const auto note = [&](const std::string& mine, const std::string& theirs) {
      if (mine != theirs)
        notice(fmt::format("the client's choice ({}) replaces {} given here", theirs, mine));
    };
    const variant_id mine = args_.variant;
    if (args_.connection_given)
      note(fmt::format("-c {}", name(mine.connection)),
           fmt::format("-c {}", name(running.connection)));
    if (args_.atomic_given)
      note(fmt::format("-A {}", atomic_type_of(mine.verb)),
           fmt::format("-A {}", atomic_type_of(running.verb)));
    if (has_immediate(mine.verb) && !has_immediate(running.verb))
      note("immediate data", "no immediate data");
    if (mine.rdma_cm && !running.rdma_cm) note("-R", "no -R");
  }

  void note_few_samples(const result& run, const row& done) {
    const auto has_few = [](const class_figures& each) {
      return each.latency && each.latency->samples < 1000;
    };
    if (std::ranges::any_of(done.classes, has_few) && !std::exchange(said_few_samples_, true))
      notice("with under 1000 samples p99.9 is just the maximum, and with under 100 so is p99");
    const bool shows_percentiles = done.latency && run.settings.duration_s == 0 && !shown_.only &&
                                   run.settings.mode != test_mode::flow_rules &&
                                   !run.variant.is_mix();
    const std::uint64_t round_trips = done.iterations / run.settings.reply_every.value_or(1);
    if (!shows_percentiles || round_trips >= 1000 || std::exchange(said_few_samples_, true)) return;
    notice(fmt::format(
        "with {} samples, the {} just the maximum", done.latency->samples,
        done.latency->samples < 100 ? "99% and 99.9% percentiles are" : "99.9% percentile is"));
  }

  void show_progress(const result& run, std::uint32_t last_size) {
    if (run.variant.is_mix()) return progress_.begin(fmt::format("{}: measuring", program_));
    const std::vector<std::uint32_t>& sizes = run.settings.sizes;
    const auto next = std::ranges::upper_bound(sizes, last_size);
    if (next == sizes.end()) return;
    std::string activity = fmt::format("{}: measuring {} bytes", program_, *next);
    if (sizes.size() > 1)
      activity += fmt::format(", size {} of {}", next - sizes.begin() + 1, sizes.size());
    if (run.settings.duration_s != 0)
      activity += fmt::format(", for {} s", run.settings.duration_s);
    progress_.begin(std::move(activity));
  }

  std::string_view program_;
  const benchmark_arguments& args_;
  const output_options& shown_;
  progress_line progress_;
  double measured_s_ = 0;
  bool table_is_open_ = false;
  bool said_few_samples_ = false;
};

}  // namespace verbench::tools
