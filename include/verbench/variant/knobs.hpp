#pragma once

#include <cstdint>
#include <limits>

namespace verbench {

/// Marks a knob that is read from the options instead of being compiled in.
inline constexpr std::uint32_t run_time = std::numeric_limits<std::uint32_t>::max();

/// The values that shape a hot loop. Each one that is set becomes a constant in it.
struct knobs {
  std::uint32_t post_list = run_time;
  std::uint32_t signal_interval = run_time;
  std::uint32_t depth = run_time;
  std::uint32_t inline_size = run_time;
  std::uint32_t size = run_time;
};

namespace detail {

/// A knob's value: the constant if it is set, and otherwise the run-time value.
template <std::uint32_t Fixed>
constexpr std::uint32_t knob(std::uint32_t at_run_time) {
  return Fixed == run_time ? at_run_time : Fixed;
}

}  // namespace detail
}  // namespace verbench
