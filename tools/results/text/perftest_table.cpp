#include <array>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/text/perftest.hpp"

namespace verbench::tools::results {
namespace {

/// Each column is identified by the word before its unit, or else by its first word.
constexpr auto perftest_columns = std::to_array<std::pair<std::string_view, figure>>({
    {"peak", figure::peak_gbps},
    {"average", figure::gbps},
    {"MsgRate", figure::messages_per_s},
    {"t_min", figure::min_us},
    {"t_max", figure::max_us},
    {"t_typical", figure::median_us},
    {"t_avg", figure::mean_us},
    {"t_stdev", figure::stdev_us},
    {"99%", figure::p99_us},
    {"99.9%", figure::p99_9_us},
    {"tps", figure::round_trips_per_s},
    {"fs_min_time", figure::min_us},
    {"fs_max_time", figure::max_us},
    {"fs_typical_time", figure::median_us},
    {"fs_avg_time", figure::mean_us},
    {"fps", figure::round_trips_per_s},
});

/// Releases that say MB/sec mean 2^20 bytes too.
constexpr double bytes_in_unit(bool gigabits) { return gigabits ? 1e9 / 8 : 1U << 20U; }
/// The rounding errors of a printed bandwidth, in its unit, and of a rate in messages a second.
constexpr double bandwidth_rounding = 0.005;
constexpr double rate_rounding = 0.5;

bool is_multiple(double value, double step) { return std::fmod(value, step) == 0; }

/// With -C, perftest prints ticks under headings that say usec.
bool is_in_ticks(const measurement& row) {
  // Round trips do not overlap, so rate times latency cannot be far above 10^6 us.
  if (row[figure::round_trips_per_s] && row[figure::mean_us])
    return *row[figure::round_trips_per_s] * *row[figure::mean_us] > 2.5e8;
  // In ticks, a sample is a multiple of 0.5, and a median of 0.25. About one row in 60,000 in
  // microseconds matches that by chance.
  const double least = row[figure::min_us].value_or(0);
  const double most = row[figure::max_us].value_or(0);
  return least >= 25 && least < most && is_multiple(least, 0.5) && is_multiple(most, 0.5) &&
         is_multiple(row[figure::median_us].value_or(0), 0.25);
}

bool agrees_with_rate(const measurement& row, bool gigabits) {
  const auto size = static_cast<double>(row.size_bytes);
  const double expected = *row[figure::messages_per_s] * size;
  const double unit = bytes_in_unit(gigabits);
  return std::abs((*row[figure::gbps] * unit) - expected) <=
         (bandwidth_rounding * unit) + (rate_rounding * size) + (0.01 * expected);
}

/// A server prints its client's figures under its own heading, so the heading may be wrong.
/// `row` has the average as it was printed.
bool is_in_gigabits(const measurement& row, bool by_heading, row_tracker& tracker) {
  if (!row[figure::messages_per_s] || agrees_with_rate(row, by_heading)) return by_heading;
  if (agrees_with_rate(row, !by_heading)) {
    tracker.add_note(row.line,
                     fmt::format("read as {}, which size times message rate gives, though "
                                 "the heading says otherwise",
                                 by_heading ? "MiB/sec" : "Gb/sec"));
    return !by_heading;
  }
  const double printed = *row[figure::gbps] * bytes_in_unit(by_heading);
  const double expected = *row[figure::messages_per_s] * static_cast<double>(row.size_bytes);
  constexpr double max_mismatch = 20;
  if (printed > max_mismatch * expected || expected > max_mismatch * printed) {
    throw_usage("the average is not size times message rate, in MB/sec or in Gb/sec",
                "give --report_gbits to both ends or to neither");
  }
  tracker.add_note(row.line, "the average is used, but is not size times message rate");
  return by_heading;
}

}  // namespace

void throw_cycles_error(std::string_view cause) {
  throw_usage(fmt::format("{}, and the clock's rate is unknown", cause), "run it without -C");
}

bool perftest_table::is_heading(words line) {
  if (line.size() > 1 && line[0] == "#flows") return line[1].starts_with("fs_");
  return line.size() > 1 && line[0] == "#bytes" && (line[1] == "#iterations" || line[1] == "#sl");
}

perftest_table::perftest_table(words heading) : counts_(has_word(heading, "#sl") ? 3 : 2) {
  if (heading.front() == "#flows") counts_ = 1;
  bool has_unit = false;
  for (const std::string_view word : heading) {
    const std::string_view title = word.substr(0, word.find('['));
    const std::string_view unit = word.substr(title.size());
    if (unit == "[cycles]") throw_cycles_error();
    if (title.starts_with("Port") || title == "CPU_Util") ++other_columns_;
    const std::optional<figure> known = lookup(perftest_columns, title);
    // "tps average" and "MsgRate Port1[Mpps]" contain a word that also identifies another column.
    const bool is_part = unit.empty() && (title == "average" || title == "MsgRate");
    if (!known || is_part) continue;
    columns_.push_back(*known);
    if (known == figure::gbps) {
      kind_ = test_kind::bandwidth;
      in_gigabits_ = unit == "[Gb/sec]";
      has_unit = in_gigabits_ || unit == "[MB/sec]" || unit == "[MiB/sec]";
    }
    if (known == figure::median_us || known == figure::mean_us) has_unit = unit == "[usec]";
  }
  if (!has_unit)
    throw_usage("the header is truncated, or its unit is not MB/sec, MiB/sec, Gb/sec or usec");
}

measurement perftest_table::read_row(const text_line& line, row_tracker& tracker) const {
  check_row_width(leading_numbers(line.words), counts_ + columns_.size(), width());
  measurement row{is_of_flow_rules() ? 0 : count_in(line.words[0]),
                  count_in(line.words[counts_ - 1])};
  row.line = line.number;
  // No message completed in this timed row. perftest prints 0 or nan, which is not a latency.
  if (row.iterations == 0) {
    if (kind_ == test_kind::bandwidth)
      row[figure::gbps] = row[figure::bytes_per_s] = row[figure::messages_per_s] = 0;
    return row;
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::string_view word = line.words[counts_ + i];
    // perftest's sum of squares overflows after a long stall.
    if (columns_[i] == figure::stdev_us && word.ends_with("nan")) continue;
    row[columns_[i]] = figure_in(word);
  }
  if (kind_ == test_kind::bandwidth) {
    convert_bandwidth(row, tracker);
  } else if (is_in_ticks(row)) {
    throw_cycles_error("the heading says usec, but the figures are cycles, as -C prints them");
  }
  return row;
}

void perftest_table::convert_bandwidth(measurement& row, row_tracker& tracker) const {
  std::optional<double>& rate = row[figure::messages_per_s];
  if (rate) *rate *= 1e6;
  const double unit = bytes_in_unit(is_in_gigabits(row, in_gigabits_, tracker));
  const auto size = static_cast<double>(row.size_bytes);
  double average = *row[figure::gbps] * unit;
  // At small sizes the average is printed with few digits, and the message rate is more precise.
  if (rate && std::abs((*rate * size) - average) <= bandwidth_rounding * unit)
    average = *rate * size;
  if (!rate && size != 0) rate = average / size;
  row[figure::bytes_per_s] = average;
  row[figure::gbps] = gbps_of(average);

  const double peak = std::exchange(row[figure::peak_gbps], std::nullopt).value_or(0) * unit;
  // A peak that was not measured is printed as 0.
  if (peak == 0 || size == 0) return;
  row[figure::peak_gbps] = gbps_of(peak);
  row[figure::peak_messages_per_s] = peak / size;
}

}  // namespace verbench::tools::results
