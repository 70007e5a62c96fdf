#include "report/scale.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "report/numbers.hpp"

namespace verbench::tools::report {
namespace {

constexpr int max_steps = 6;

/// The range is wider than any measurement, and narrow enough to avoid overflow.
double clamp_to_range(double value) { return std::clamp(value, 1e-9, 1e18); }

int floor_of(double value) { return static_cast<int>(std::floor(value)); }
int ceiling_of(double value) { return static_cast<int>(std::ceil(value)); }

/// Rounds up to 1, 2 or 5 times a power of ten.
double round_up(double value) {
  const double decade = std::pow(10.0, floor_of(std::log10(value)));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * decade >= value) return multiple * decade;
  }
  return 10 * decade;
}

double round_down(double value) { return 1 / round_up(1 / value); }

/// The number of steps between two ticks, so that the labels fit.
int stride_for(int steps) { return std::max(1, (steps + max_steps - 1) / max_steps); }

}  // namespace

scale scale::linear(double high) {
  high = high > 0 ? clamp_to_range(high) : 1;
  const double step = round_up(high / max_steps);
  const int steps = ceiling_of(high / step);
  std::vector<tick> ticks;
  for (int i = 0; i <= steps; ++i) ticks.push_back({i * step, compact_number(i * step)});
  return {spacing::even, 0, steps * step, std::move(ticks)};
}

scale scale::between(double low, double high) {
  high = clamp_to_range(high);
  low = std::clamp(low, 0.0, high * 0.99);
  const double step = round_up((high - low) / max_steps);
  std::vector<tick> ticks;
  for (int i = floor_of(low / step); i <= ceiling_of(high / step); ++i)
    ticks.push_back({i * step, compact_number(i * step)});
  return {spacing::even, ticks.front().value, ticks.back().value, ticks};
}

scale scale::linear_until(double high) {
  scale cut = linear(high);
  cut.end = clamp_to_range(high);
  std::erase_if(cut.ticks, [&](const tick& each) { return !cut.reaches(each.value); });
  return cut;
}

scale scale::logarithmic(double low, double high) {
  low = round_down(clamp_to_range(low));
  high = round_up(std::max(clamp_to_range(high), low * 10));
  const int first = floor_of(std::log10(low));
  const int last = ceiling_of(std::log10(high));
  const bool has_room = high / low <= 1000;
  // Where only the powers of ten have ticks, the axis starts on one.
  if (!has_room) low = std::pow(10.0, first);
  std::vector<tick> ticks;
  for (int power = first; power <= last; power += stride_for(last - first - 2)) {
    for (const double multiple : {1, 2, 5}) {
      const double value = multiple * std::pow(10.0, power);
      const bool on_axis = value > low * 0.99 && value < high * 1.01;
      if (on_axis && (has_room || multiple == 1)) ticks.push_back({value, compact_number(value)});
    }
  }
  return {spacing::by_ratio, low, high, std::move(ticks)};
}

scale scale::of_sizes(double low_bytes, double high_bytes) {
  const int first = floor_of(std::log2(std::max(1.0, clamp_to_range(low_bytes))));
  const int last = std::max(first + 1, ceiling_of(std::log2(clamp_to_range(high_bytes))));
  const int stride = stride_for(last - first);
  std::vector<tick> ticks;
  for (int power = first; power <= last; ++power) {
    if (power % stride == 0)
      ticks.push_back({std::exp2(power), size_name(std::uint64_t{1} << power)});
  }
  return {spacing::by_ratio, std::exp2(first), std::exp2(last), std::move(ticks)};
}

scale scale::of_tail(double one_in) {
  const double high = std::max(100.0, clamp_to_range(one_in));
  const int nines = floor_of(std::log10(high));
  const int stride = stride_for(nines + 1);
  std::vector<tick> ticks{{2, percentile_name(2)}};
  for (int power = stride; power <= nines; power += stride)
    ticks.push_back({std::pow(10.0, power), percentile_name(std::pow(10.0, power))});
  return {spacing::by_ratio, 2, high, std::move(ticks)};
}

scale scale::of_clock(double unix_start_s, double seconds) {
  constexpr double minute = 60;
  constexpr double hour = 60 * minute;
  constexpr double day = 24 * hour;
  constexpr auto round_steps = std::to_array<double>(
      {1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
       hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour});
  seconds = std::max(seconds, 1.0);
  const double least = seconds / (max_steps + 1);
  const auto* const found = std::ranges::lower_bound(round_steps, least);
  const double step = found != round_steps.end() ? *found : std::ceil(least / day) * day;
  const double first = std::ceil(unix_start_s / step) * step;
  std::vector<tick> ticks;
  for (int i = 0; first + (i * step) <= unix_start_s + seconds; ++i) {
    const double time = first + (i * step);
    std::string_view form = step < minute ? "{:%H:%M:%S}" : "{:%H:%M}";
    if (std::fmod(time, day) == 0) form = "{:%b %d}";
    ticks.push_back({time - unix_start_s,
                     fmt::format(fmt::runtime(form), fmt::gmtime(static_cast<std::time_t>(time)))});
  }
  return {spacing::even, 0, seconds, std::move(ticks)};
}

double scale::place(double value) const {
  value = std::clamp(value, start, end);
  if (spaced == spacing::even) return (value - start) / (end - start);
  return std::log(value / start) / std::log(end / start);
}

std::string percentile_name(double one_in) {
  const auto nines = static_cast<std::size_t>(std::lround(std::log10(one_in)));
  if (nines > 2) return fmt::format("99.{}%", std::string(nines - 2, '9'));
  return fmt::format("{:.0f}%", 100 - (100 / one_in));
}

}  // namespace verbench::tools::report
