#include "mpi/benchmarks/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include <verbench/measure/statistics.hpp>

namespace verbench::tools::mpi::level {
namespace {

constexpr double picoseconds_per_us = 1e6;

over_ranks spread_of(std::span<const testimony> witnesses, double reading::* time) {
  over_ranks found{witnesses.front().times.*time, 0, 0};
  for (const testimony& each : witnesses) {
    found.least = std::min(found.least, each.times.*time);
    found.most = std::max(found.most, each.times.*time);
    found.mean += each.times.*time / static_cast<double>(witnesses.size());
  }
  return found;
}

reading mean_of(std::span<const testimony> witnesses) {
  reading mean;
  for (const auto time : {&reading::us, &reading::pure_us, &reading::start_us, &reading::compute_us,
                          &reading::test_us, &reading::wait_us})
    mean.*time = spread_of(witnesses, time).mean;
  return mean;
}

reading slowest_of(std::span<const testimony> witnesses) {
  return std::ranges::max_element(witnesses, {},
                                  [](const testimony& each) { return each.times.us; })
      ->times;
}

double overlap_of(const reading& times, const test& what) {
  if (what.layout != layout::overlap || times.pure_us <= 0) return 0;
  const double hidden = times.pure_us + times.compute_us - times.us;
  const double whole = what.is_osu() ? times.pure_us : std::max(times.pure_us, times.compute_us);
  return 100 * std::clamp(hidden / whole, 0.0, 1.0);
}

double messages_per_iteration(const table& planned) {
  const test& what = *planned.what;
  const int targets = what.peers == peers::first_to_all ? planned.ranks - 1 : planned.pairs;
  return static_cast<double>(what.has.counted_messages) * planned.window * targets;
}

/// Hosts' clocks tick at different rates, so the samples meet in picoseconds.
detail::histogram merged(std::span<const testimony> witnesses) {
  detail::histogram all;
  for (const testimony& each : witnesses) {
    for (const histogram_bucket& bucket : each.histogram)
      all.record(static_cast<std::uint64_t>(std::llround(bucket.us * picoseconds_per_us)),
                 bucket.count);
  }
  return all;
}

row row_from(std::span<const testimony> witnesses, const table& planned, const step& done,
             const request& asked) {
  const test& what = *planned.what;
  row made;
  made.bytes = done.bytes;
  made.iterations = done.iterations;
  made.times = what.is_osu() ? mean_of(witnesses) : slowest_of(witnesses);
  made.us = spread_of(witnesses, &reading::us);
  made.pure_us = spread_of(witnesses, &reading::pure_us);
  made.overlap_percent = overlap_of(made.times, what);

  const auto rate_at = [&](double us) {
    return us > 0 ? messages_per_iteration(planned) * 1e6 / us : 0;
  };
  const auto size = static_cast<double>(done.bytes);
  made.messages_per_s = rate_at(made.times.us);
  made.bytes_per_s = made.messages_per_s * size;

  const detail::histogram samples = merged(witnesses);
  made.samples = detail::summarise(samples, detail::timebase(1000 / picoseconds_per_us), false);
  if (samples.count() == 0) return made;
  for (const unsigned per_mille : asked.per_mille) {
    const double us = samples.percentile(per_mille) / picoseconds_per_us;
    made.percentiles.push_back(what.shows_bandwidth() ? rate_at(us) * size : us);
  }
  return made;
}

}  // namespace

std::vector<row> rows_from(std::span<const testimony> witnesses, const table& planned,
                           const step& done, const request& asked) {
  if (asked.groups != groups::show_each) return {row_from(witnesses, planned, done, asked)};
  std::vector<row> rows;
  for (int group = 0; group < planned.groups; ++group) {
    std::vector<testimony> members;
    std::ranges::copy_if(witnesses, std::back_inserter(members),
                         [&](const testimony& each) { return each.group == group; });
    rows.push_back(row_from(members, planned, done, asked));
    rows.back().group = group;
  }
  return rows;
}

}  // namespace verbench::tools::mpi::level
