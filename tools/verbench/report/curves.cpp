#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "report/numbers.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_markers = 48;
constexpr int tail_points_per_decade = 16;
constexpr std::size_t max_time_steps = 128;
constexpr std::size_t time_steps_per_marker = 16;

std::string amount(const value_range& value, std::string_view unit) {
  std::string middle = fmt::format("{} {}", rounded(value.middle), unit);
  if (value.low == value.high) return middle;
  return fmt::format("{} ({} to {})", middle, rounded(value.low), rounded(value.high));
}

point percentile_point(double one_in, const value_range& us) {
  return {one_in, us, fmt::format("{}: {}", percentile_name(one_in), amount(us, "µs"))};
}

/// The latency histograms of several rounds, merged.
class distribution {
 public:
  explicit distribution(const size_rounds& one) {
    for (const results::measurement* each : one.rounds)
      buckets_.insert(buckets_.end(), each->histogram.begin(), each->histogram.end());
    std::erase_if(buckets_, [](const histogram_bucket& each) { return each.count == 0; });
    std::ranges::sort(buckets_, std::ranges::greater{}, &histogram_bucket::us);
    for (const histogram_bucket& each : buckets_) {
      count_ += static_cast<double>(each.count);
      at_least_as_slow_.push_back(count_);
    }
  }

  [[nodiscard]] double count() const { return count_; }

  /// The latency that 1 in `one_in` samples exceeds, by nearest rank as in the benchmarks. `one_in`
  /// is at least 2.
  [[nodiscard]] value_range exceeded_by(double one_in) const {
    const auto found = std::ranges::upper_bound(at_least_as_slow_, std::floor(count_ / one_in));
    return {buckets_.at(static_cast<std::size_t>(found - at_least_as_slow_.begin())).us};
  }

 private:
  std::vector<histogram_bucket> buckets_;  ///< The slowest first.
  std::vector<double> at_least_as_slow_;
  double count_ = 0;
};

std::vector<point> tail_of_table(const size_rounds& one) {
  std::vector<point> points;
  for (const auto& [one_in, which] :
       {std::pair{2.0, figure::median_us}, {100.0, figure::p99_us}, {1000.0, figure::p99_9_us}}) {
    if (const auto us = one[which]) points.push_back(percentile_point(one_in, *us));
  }
  return points;
}

struct time_span {
  double seconds;
  value_range gbps;
};

time_span merge_intervals(std::span<const interval> parts, std::uint64_t size_bytes) {
  time_span whole{0, {0, std::numeric_limits<double>::infinity(), 0}};
  double bytes = 0;
  for (const interval& part : parts) {
    const double seconds = static_cast<double>(part.duration_ns) / 1e9;
    const double moved = static_cast<double>(part.messages) * static_cast<double>(size_bytes);
    whole.seconds += seconds;
    bytes += moved;
    whole.gbps.low = std::min(whole.gbps.low, results::gbps_of(moved / seconds));
    whole.gbps.high = std::max(whole.gbps.high, results::gbps_of(moved / seconds));
  }
  whole.gbps.middle = results::gbps_of(bytes / whole.seconds);
  return whole;
}

}  // namespace

std::vector<point> size_curve(const file_test& one, figure which, double factor,
                              std::string_view unit) {
  const std::size_t marker_stride = 1 + (one.sizes.size() / max_markers);
  std::vector<point> points;
  for (const size_rounds& each : one.sizes) {
    const auto value = each[which];
    // A logarithmic axis has no place for an empty message.
    if (!value || each.size_bytes == 0) continue;
    point next{static_cast<double>(each.size_bytes), value->times(factor)};
    if (points.size() % marker_stride == 0)
      next.tip = fmt::format("{}: {}", size_name(each.size_bytes), amount(next.y, unit));
    points.push_back(std::move(next));
  }
  return points;
}

std::vector<point> tail_curve(const size_rounds& one) {
  const distribution all(one);
  if (all.count() == 0) return tail_of_table(one);
  std::vector<point> points{percentile_point(2, all.exceeded_by(2))};
  for (int step = 1;; ++step) {
    const double one_in = std::pow(10.0, static_cast<double>(step) / tail_points_per_decade);
    if (one_in > all.count()) break;
    if (one_in <= 2) continue;
    const value_range us = all.exceeded_by(one_in);
    points.push_back(step % tail_points_per_decade == 0 ? percentile_point(one_in, us)
                                                        : point{one_in, us});
  }
  // The slowest sample covers all percentiles beyond 1 in `count`. Draw it in the middle of them.
  const double last = 2 * all.count();
  const value_range slowest = all.exceeded_by(last);
  points.push_back(
      {last, slowest,
       fmt::format("slowest of {}: {}", compact_number(all.count()), amount(slowest, "µs"))});
  return points;
}

bool has_timeline(const size_rounds& one) { return one.rounds.front()->intervals.size() > 1; }

std::vector<point> time_curve(const size_rounds& one) {
  if (!has_timeline(one)) return {};
  std::vector<interval> all;
  for (const results::measurement* each : one.rounds)
    all.insert(all.end(), each->intervals.begin(), each->intervals.end());
  std::erase_if(all, [](const interval& part) { return part.duration_ns == 0; });

  const std::size_t per_step = (all.size() + max_time_steps - 1) / max_time_steps;
  std::vector<point> points;
  double now = 0;
  for (std::size_t step = 0; step * per_step < all.size(); ++step) {
    const auto rest = std::span(all).subspan(step * per_step);
    const auto [seconds, gbps] =
        merge_intervals(rest.first(std::min(per_step, rest.size())), one.size_bytes);
    points.push_back({now, gbps});
    if (step % time_steps_per_marker == 0) {
      const double middle = now + (seconds / 2);
      points.push_back(
          {middle, gbps, fmt::format("{} s: {}", rounded(middle), amount(gbps, "Gb/s"))});
    }
    now += seconds;
    points.push_back({now, gbps});
  }
  return points;
}

}  // namespace verbench::tools::report
