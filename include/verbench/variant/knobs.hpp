#pragma once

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

/// As --posting spells it.
constexpr std::string_view name(posting_api api) {
  switch (api) {
    case posting_api::automatic: break;
    case posting_api::post_send: return "post_send";
    case posting_api::wr: return "wr";
    case posting_api::direct: return "direct";
  }
  return "auto";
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

}  // namespace detail
}  // namespace verbench
