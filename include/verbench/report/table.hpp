#pragma once
// The classic table. Scripts parse it by position, so every space and tab is perftest's.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/measure/roles.hpp>
#include <verbench/measure/statistics.hpp>
#include <verbench/report/mix.hpp>

namespace verbench::report {

enum class bandwidth_unit : std::uint8_t { mebibytes, gigabits };

struct style {
  style(bandwidth_unit shown = bandwidth_unit::mebibytes)  // NOLINT(google-explicit-constructor)
      : unit(shown) {}

  bandwidth_unit unit;
  bool hides_peak = false;  ///< -N
  bool cycles = false;      ///< -C: the clock's ticks in place of microseconds.
  bool cpu = false;         ///< --cpu_util
  bool ports = false;       ///< --report-per-port

  [[nodiscard]] std::string_view unit_name() const {
    return unit == bandwidth_unit::gigabits ? "Gb/sec" : "MiB/sec";
  }
  [[nodiscard]] std::string_view time_unit() const { return cycles ? "cycles" : "usec"; }
  [[nodiscard]] double in_unit(double bytes_per_s) const {
    return bytes_per_s / (unit == bandwidth_unit::gigabits ? 1e9 / 8 : 1 << 20);
  }
  [[nodiscard]] double peak_of(const bandwidth_figures& rate) const {
    return hides_peak ? 0 : in_unit(rate.peak_bytes_per_s);
  }
  [[nodiscard]] double per_us(const latency_figures& time) const {
    return cycles ? time.ticks_per_us : 1;
  }
};

inline std::string rule(const style& look = {}) {
  return std::string(look.ports ? 163 : 87, '-') + '\n';
}

}  // namespace verbench::report

namespace verbench::detail {

/// Raw Ethernet with -S has a column for the service level.
inline bool shows_service_level(const result& run) {
  return run.variant.is_raw() && run.settings.service_level;
}

inline std::string port_columns(const row& done, const report::style& look) {
  std::array<double, 2> per_s{};
  for (const traffic& flow : {done.from_client, done.from_server.value_or(traffic{})}) {
    for (std::size_t i = 0; i < std::min(per_s.size(), flow.messages_per_s_by_port.size()); ++i)
      per_s[i] += flow.messages_per_s_by_port[i];
  }
  return fmt::format(
      "        {:<7.2f}            {:<7.6f}              {:<7.2f}            {:<7.6f}",
      look.in_unit(per_s[0] * done.size), per_s[0] / 1e6, look.in_unit(per_s[1] * done.size),
      per_s[1] / 1e6);
}

inline std::string bandwidth_columns(const result& run, const row& done,
                                     const bandwidth_figures& rate, const report::style& look) {
  const double peak = look.peak_of(rate);
  const double average = look.in_unit(rate.bytes_per_s);
  const double mpps = rate.messages_per_s / 1e6;
  std::string text = fmt::format(" {:<7}    ", done.size);
  if (shows_service_level(run))
    text += fmt::format("{:<3}    ", run.settings.service_level.value_or(0));
  if (look.unit == report::bandwidth_unit::gigabits && average < 0.1) {
    text += fmt::format("{}           {:<7.6f}            {:<7.6f}            {:<7.6f}",
                        done.iterations, peak, average, mpps);
  } else {
    text += fmt::format("{:<10}       {:<7.2f}            {:<7.2f}\t\t   {:<7.6f}", done.iterations,
                        peak, average, mpps);
  }
  return look.ports ? text + port_columns(done, look) : text;
}

inline std::string latency_columns(const result& run, const row& done, const latency_figures& time,
                                   const report::style& look) {
  const double scale = look.per_us(time);
  if (run.settings.duration_s != 0) {
    return fmt::format(" {:<7}       {}            {:<7.2f}        {:<7.2f}", done.size,
                       done.iterations, time.mean_us * scale, time.round_trips_per_s);
  }
  return fmt::format(
      " {:<7} {}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t       {:<7.2f}     "
      "\t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}",
      done.size, done.iterations, time.min_us * scale, time.max_us * scale, time.median_us * scale,
      time.mean_us * scale, time.stdev_us * scale, time.p99_us * scale, time.p99_9_us * scale);
}

inline std::string flow_rule_header(const result& run) {
  if (run.settings.duration_s != 0) return " #flows\t\tfs_avg_time[usec]    \tfps[flow per sec]";
  return " #flows\tfs_min_time[usec]\tfs_max_time[usec]\tfs_typical_time[usec]\tfs_avg_time[usec]"
         "\tfps[flow per sec]";
}

inline std::string flow_rule_columns(const result& run, const latency_figures& time) {
  if (run.settings.duration_s != 0) {
    return fmt::format("{}               {:<7.2f}\t\t{:<7.2f}", time.samples, time.mean_us,
                       time.round_trips_per_s);
  }
  return fmt::format(
      "{}          {:<7.2f}        \t\t{:<7.2f}      \t{:<7.2f}  \t       \t\t{:<7.2f}     "
      "\t{:<7.2f}",
      time.samples, time.min_us, time.max_us, time.median_us, time.mean_us, time.round_trips_per_s);
}

}  // namespace verbench::detail

namespace verbench::report {

/// Empty for the server of a latency test in which only the client measures.
inline std::string header(const result& run, const style& look = {}) {
  if (run.variant.is_mix()) return detail::mix_header(run.side);
  std::string text;
  if (run.variant.test == test_kind::bandwidth) {
    text =
        fmt::format(" #bytes     {1}#iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]",
                    look.unit_name(), detail::shows_service_level(run) ? "#sl    " : "");
    for (int port = 1; look.ports && port <= 2; ++port)
      text += fmt::format("   BW Port{0}[{1}]   MsgRate Port{0}[Mpps]", port, look.unit_name());
  } else if (run.settings.mode == test_mode::flow_rules) {
    text = detail::flow_rule_header(run);
  } else if ((is_read_or_atomic(run.variant.verb) || run.settings.offered_load) &&
             run.side == role::server && !run.settings.reversed) {
    return {};
  } else if (run.settings.duration_s != 0) {
    text =
        fmt::format(" #bytes        #iterations       t_avg[{}]    tps average", look.time_unit());
  } else {
    text = fmt::format(
        " #bytes #iterations    t_min[{0}]    t_max[{0}]  t_typical[{0}]    t_avg[{0}]    "
        "t_stdev[{0}]   99% percentile[{0}]   99.9% percentile[{0}] ",
        look.time_unit());
  }
  return text + (look.cpu ? "    CPU_Util[%]\n" : "\n");
}

inline std::string line(const result& run, const row& done, const style& look = {}) {
  if (run.variant.is_mix()) return detail::mix_lines(run.side, done);
  std::string text;
  if (done.bandwidth) text = detail::bandwidth_columns(run, done, *done.bandwidth, look);
  if (done.latency) {
    text = run.settings.mode == test_mode::flow_rules
               ? detail::flow_rule_columns(run, *done.latency)
               : detail::latency_columns(run, done, *done.latency, look);
  }
  if (text.empty() && run.settings.endless && !header(run, look).empty()) {
    // No round trip ended in this interval. Print nan, because 0 would look like a good latency.
    text = detail::latency_columns(
        run, done, {.mean_us = std::numeric_limits<double>::quiet_NaN(), .histogram = {}}, look);
  }
  if (text.empty()) return text;
  if (look.cpu) text += fmt::format("\t    {:<3.2f}", done.cpu_share * 100);
  return text + '\n';
}

/// The header and every row, between rules.
inline std::string table(const result& run, const style& look = {}) {
  std::string text = rule(look) + header(run, look);
  for (const row& done : run.rows) text += line(run, done, look);
  const std::string verdict = slo_verdict(run);
  return text + rule(look) + (verdict.empty() ? "" : ' ' + verdict + '\n');
}

/// Lists every sample, in time order or sorted from the smallest.
inline std::string sample_list(const latency_figures& time, bool sorted, const style& look = {}) {
  std::vector<double> samples = time.samples_us;
  if (sorted) std::ranges::sort(samples);
  std::string text = fmt::format("#, {}\n", look.time_unit());
  // Nine digits, so that the row's figures can be recomputed from the list.
  for (std::size_t i = 0; i < samples.size(); ++i)
    fmt::format_to(std::back_inserter(text), "{}, {:.9g}\n", i + 1, samples[i] * look.per_us(time));
  return text;
}

/// A bidirectional row as two tables: this side's direction, and then the peer's.
inline std::string each_direction(const result& run, const row& both, const style& look) {
  std::string text;
  for (const role sender : {run.side, detail::other(run.side)}) {
    row one = both;
    one.from_client =
        sender == role::client ? both.from_client : both.from_server.value_or(traffic{});
    one.from_server.reset();
    const traffic& flow = one.from_client;
    one.iterations = flow.at_sender ? flow.at_sender->messages : flow.delivered.value_or(0);
    one.bandwidth = detail::in_bytes(detail::sender_rates(flow), both.size);
    text += fmt::format(
        "{0}\n {1} results:{2}\n{0}{3}{4}", rule(look), sender == run.side ? "Local" : "Remote",
        is_atomic(run.variant.verb) ? "" : " ", header(run, look), line(run, one, look));
  }
  return text;
}

}  // namespace verbench::report
