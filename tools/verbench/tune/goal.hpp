#pragma once
// What each goal optimises, and how it scores a run.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>

#include "tune/search.hpp"

namespace verbench::tools::tune {

enum class goal_kind : std::uint8_t { rate, bandwidth, latency, p99 };

struct goal_traits {
  std::string_view name;
  std::string_view aim;
  std::string_view json_key;  ///< Of the figure that it optimises.
  test_kind test;
  std::uint64_t least_samples;  ///< In each run that is scored.
};

/// In the order of `goal_kind`. Of 1000 samples, ten lie above the p99. Of fewer than 100, none do.
inline constexpr std::array goals{
    goal_traits{"rate", "highest message rate", "messages_per_s", test_kind::bandwidth, 16},
    goal_traits{"bandwidth", "highest bandwidth", "bytes_per_s", test_kind::bandwidth, 16},
    goal_traits{"latency", "lowest median latency", "median_us", test_kind::latency, 16},
    goal_traits{"p99", "lowest p99 latency", "p99_us", test_kind::latency, 1000},
};

constexpr const goal_traits& traits_of_goal(goal_kind goal) {
  return goals.at(static_cast<std::size_t>(goal));
}

/// What one run showed.
struct reading {
  struct latencies {
    std::uint64_t samples;
    double median_us;
    double p99_us;
  };

  double score;  ///< Messages per second, or the reciprocal of a latency in microseconds.
  double per_s;  ///< Iterations per second, on all QPs together.
  std::optional<latencies> latency{};
};

/// Throws `unusable` if the run was too short to give the goal's figure.
inline reading reading_of(const row& run, goal_kind goal) {
  if (run.bandwidth && run.bandwidth->messages_per_s > 0)
    return {run.bandwidth->messages_per_s, run.bandwidth->messages_per_s};
  if (!run.latency || run.latency->median_us <= 0)
    throw unusable(error(failure::run_failed, "a run was too short to time"));
  const latency_figures& time = *run.latency;
  const std::uint64_t needed = traits_of_goal(goal).least_samples;
  if (goal == goal_kind::p99 && time.samples < needed) {
    throw unusable(
        error(failure::run_failed,
              fmt::format("a run had {} samples, and a p99 needs {}", time.samples, needed)));
  }
  return {1 / (goal == goal_kind::p99 ? time.p99_us : time.median_us), time.round_trips_per_s,
          reading::latencies{time.samples, time.median_us, time.p99_us}};
}

/// A score in the unit of the goal's `json_key`.
inline double figure_of(double score, goal_kind goal, std::uint32_t message_bytes) {
  if (traits_of_goal(goal).test == test_kind::latency) return 1 / score;
  return goal == goal_kind::rate ? score : score * message_bytes;
}

}  // namespace verbench::tools::tune
