#pragma once
// The classic table. Scripts parse it by position, so every space and tab is perftest's.

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>

namespace verbench::report {

enum class bandwidth_unit : std::uint8_t { mebibytes, gigabits };

inline std::string rule() { return std::string(87, '-') + '\n'; }

/// Empty for the target of a read or atomic latency test, which measures nothing.
inline std::string header(const result& run, bandwidth_unit unit = bandwidth_unit::mebibytes) {
  if (run.variant.test == test_kind::bandwidth) {
    return fmt::format(
        " #bytes     #iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]\n",
        unit == bandwidth_unit::gigabits ? "Gb/sec" : "MiB/sec");
  }
  if (run.side == role::server && fetches(run.variant.verb)) return {};
  if (run.settings.duration_s != 0)
    return " #bytes        #iterations       t_avg[usec]    tps average\n";
  return " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
         "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] \n";
}

inline std::string line(const result& run, const row& done,
                        bandwidth_unit unit = bandwidth_unit::mebibytes) {
  if (const auto& rate = done.bandwidth) {
    const double bytes_per_unit = unit == bandwidth_unit::gigabits ? 1e9 / 8 : 1 << 20;
    const double peak = rate->peak_bytes_per_s / bytes_per_unit;
    const double average = rate->bytes_per_s / bytes_per_unit;
    const double mpps = rate->messages_per_s / 1e6;
    if (unit == bandwidth_unit::gigabits && average < 0.1) {
      return fmt::format(
          " {:<7}    {}           {:<7.6f}            {:<7.6f}            {:<7.6f}\n", done.size,
          done.iterations, peak, average, mpps);
    }
    return fmt::format(" {:<7}    {:<10}       {:<7.2f}            {:<7.2f}\t\t   {:<7.6f}\n",
                       done.size, done.iterations, peak, average, mpps);
  }
  if (!done.latency) return {};
  const latency_figures& time = *done.latency;
  if (run.settings.duration_s != 0) {
    return fmt::format(" {:<7}       {}            {:<7.2f}        {:<7.2f}\n", done.size,
                       done.iterations, time.mean_us, time.round_trips_per_s);
  }
  return fmt::format(
      " {:<7} {}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t       {:<7.2f}     "
      "\t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}\n",
      done.size, done.iterations, time.min_us, time.max_us, time.median_us, time.mean_us,
      time.stdev_us, time.p99_us, time.p99_9_us);
}

/// The header and every row, between rules.
inline std::string table(const result& run, bandwidth_unit unit = bandwidth_unit::mebibytes) {
  std::string text = rule() + header(run, unit);
  for (const row& done : run.rows) text += line(run, done, unit);
  return text + rule();
}

}  // namespace verbench::report
