#pragma once
// Combines the ranks' timings into the figures of a row.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include <verbench/measure/result.hpp>
#include <verbench/measure/statistics.hpp>

#include "mpi/benchmarks/plan.hpp"

namespace verbench::tools::mpi::benchmarks {

/// One rank's mean times per iteration. For a ping-pong, that is half of the round trip.
struct mean_times {
  double us = 0;
  double pure_us = 0;  ///< Without overlapped computation.
  // The phases of an iteration with overlapped computation.
  double start_us = 0;
  double compute_us = 0;
  double test_us = 0;
  double wait_us = 0;
};

/// The timing of one rank, as gathered on rank 0.
struct rank_result {
  int group = 0;
  mean_times times;
  std::vector<histogram_bucket> histogram;  ///< Empty if only the whole loop was timed.
};

struct over_ranks {
  double min = 0;
  double mean = 0;
  double max = 0;
};

struct row {
  std::uint64_t bytes = 0;
  std::uint64_t iterations = 0;
  std::optional<int> group;  ///< Set with -multi 1.
  mean_times times;          ///< OSU: the mean over the ranks. IMB: the slowest rank.
  over_ranks us;
  over_ranks pure_us;
  double overlap_percent = 0;
  double messages_per_s = 0;
  double bytes_per_s = 0;
  latency_figures samples;            ///< Of all ranks' iterations.
  std::vector<double> percentiles{};  ///< For -z, in microseconds or bytes per second.
  std::optional<bool> intact;         ///< Set with -c: whether the data was right.
};

inline constexpr double picoseconds_per_us = 1e6;

inline over_ranks spread_of(std::span<const rank_result> results, double mean_times::* time) {
  over_ranks found{results.front().times.*time, 0, 0};
  for (const rank_result& each : results) {
    found.min = std::min(found.min, each.times.*time);
    found.max = std::max(found.max, each.times.*time);
    found.mean += each.times.*time / static_cast<double>(results.size());
  }
  return found;
}

inline mean_times mean_of(std::span<const rank_result> results) {
  mean_times mean;
  for (const auto time : {&mean_times::us, &mean_times::pure_us, &mean_times::start_us,
                          &mean_times::compute_us, &mean_times::test_us, &mean_times::wait_us})
    mean.*time = spread_of(results, time).mean;
  return mean;
}

inline double overlap_of(const mean_times& times, const test_info& test) {
  if (test.layout != layout::overlap || times.pure_us <= 0) return 0;
  const double hidden = times.pure_us + times.compute_us - times.us;
  const double whole = test.is_osu() ? times.pure_us : std::max(times.pure_us, times.compute_us);
  return 100 * std::clamp(hidden / whole, 0.0, 1.0);
}

inline double messages_per_iteration(const table_plan& table) {
  const test_info& test = *table.test;
  const int targets = test.peers == peers::first_to_all ? table.ranks - 1 : table.pairs;
  return static_cast<double>(test.traits.counted_messages) * table.window * targets;
}

/// Hosts have different tick rates, so the histograms are merged in picoseconds.
inline detail::histogram merged(std::span<const rank_result> results) {
  detail::histogram all;
  for (const rank_result& each : results) {
    for (const histogram_bucket& bucket : each.histogram)
      all.record(static_cast<std::uint64_t>(std::llround(bucket.us * picoseconds_per_us)),
                 bucket.count);
  }
  return all;
}

inline row row_from(std::span<const rank_result> results, const table_plan& table,
                    const row_plan& done, const arguments& args) {
  const test_info& test = *table.test;
  row built;
  built.bytes = done.bytes;
  built.iterations = done.iterations;
  const auto us_of = [](const rank_result& each) { return each.times.us; };
  built.times = test.is_osu() ? mean_of(results) : std::ranges::max(results, {}, us_of).times;
  built.us = spread_of(results, &mean_times::us);
  built.pure_us = spread_of(results, &mean_times::pure_us);
  built.overlap_percent = overlap_of(built.times, test);

  const auto rate_at = [&](double us) {
    return us > 0 ? messages_per_iteration(table) * 1e6 / us : 0;
  };
  const auto size = static_cast<double>(done.bytes);
  built.messages_per_s = rate_at(built.times.us);
  built.bytes_per_s = built.messages_per_s * size;

  const detail::histogram samples = merged(results);
  built.samples = detail::summarise(samples, detail::timebase(1000 / picoseconds_per_us), false);
  if (samples.count() == 0) return built;
  for (const unsigned per_mille : args.per_mille) {
    const double us = samples.percentile(per_mille) / picoseconds_per_us;
    built.percentiles.push_back(test.shows_bandwidth() ? rate_at(us) * size : us);
  }
  return built;
}

/// One row, or with -multi 1 a row per group. Each group has at least one result.
inline std::vector<row> rows_from(std::span<const rank_result> results, const table_plan& table,
                                  const row_plan& done, const arguments& args) {
  if (args.groups != groups::show_each) return {row_from(results, table, done, args)};
  std::vector<row> rows;
  for (int group = 0; group < table.groups; ++group) {
    std::vector<rank_result> members;
    std::ranges::copy_if(results, std::back_inserter(members),
                         [&](const rank_result& each) { return each.group == group; });
    rows.push_back(row_from(members, table, done, args));
    rows.back().group = group;
  }
  return rows;
}

}  // namespace verbench::tools::mpi::benchmarks
