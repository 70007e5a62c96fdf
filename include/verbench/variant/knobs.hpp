#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace verbench {

/// Marks a knob that is read from the options instead of being compiled in.
inline constexpr std::uint32_t run_time = std::numeric_limits<std::uint32_t>::max();

/// How a loop posts and polls. These values travel in the control protocol: append, never renumber.
enum class posting_api : std::uint8_t {
  automatic,  ///< `wr` where it works, and otherwise `post_send`. As a knob: read at run time.
  post_send,  ///< ibv_post_send.
  wr,         ///< ibv_wr_*.
  direct      ///< mlx5 only: writes WQEs and doorbells, and reads CQEs, with no call into libmlx5.
};

/// As --posting spells them, in the order of `posting_api`.
inline constexpr std::array<std::string_view, 4> posting_api_names{"auto", "post_send", "wr",
                                                                   "direct"};

constexpr std::string_view name(posting_api api) {
  const auto index = static_cast<std::size_t>(api);
  return index < posting_api_names.size() ? posting_api_names[index] : "unknown";
}

/// The values that shape a hot loop. Each one that is set becomes a constant in it.
struct knobs {
  std::uint32_t post_list = run_time;
  std::uint32_t signal_interval = run_time;
  std::uint32_t depth = run_time;
  std::uint32_t inline_size = run_time;
  std::uint32_t size = run_time;
  posting_api posting = posting_api::automatic;  ///< If set, no other API's loops are compiled.
};

namespace detail {

/// A knob's value: the constant if it is set, and otherwise the run-time value.
template <std::uint32_t Fixed>
constexpr std::uint32_t knob(std::uint32_t at_run_time) {
  return Fixed == run_time ? at_run_time : Fixed;
}

constexpr knobs without_lists(knobs fixed) {
  fixed.post_list = 1;
  return fixed;
}

}  // namespace detail
}  // namespace verbench
