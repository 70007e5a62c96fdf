#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include <verbench/kernel/watchdog.hpp>
#include <verbench/measure/sampler.hpp>

namespace verbench::detail {

/// The policy of the lean loops, which most runs use. It compiles to nothing.
struct no_features {
  static constexpr bool may_share_cq = false;
  /// Whether the loop for lists also runs with a `post_list` of 1, which has its own lean loop.
  static constexpr bool may_post_singly = false;
  static constexpr bool may_log_timestamps = false;
  static constexpr bool may_poll_through_nic = false;

  explicit no_features(const auto&... /*unused*/) noexcept {}

  static void start() noexcept {}
  static constexpr std::uint32_t allowance(std::size_t /*qp_index*/) noexcept { return unlimited; }
  static void spend(std::size_t /*qp_index*/, std::uint32_t /*messages*/) noexcept {}
  static bool polls_sends() noexcept { return true; }
  static bool send_completed(wr_id_fields /*id*/, ticks /*time*/, watchdog& /*watch*/) noexcept {
    return true;
  }
  static bool receive_reposted(const ibv_wc& /*used*/, watchdog& /*watch*/) noexcept {
    return true;
  }
  static void end_iteration(watchdog& /*watch*/) noexcept {}
  static void finish(watchdog& /*watch*/) noexcept {}

  static ticks pause(ticks time, const watchdog& /*watch*/) noexcept { return time; }
  static ticks sample(ticks round_trip) noexcept { return round_trip; }

  static void record(ticks sample, sampler& samples) noexcept { samples.record(sample); }
  static std::uint64_t target_offset(std::uint64_t /*message*/) noexcept { return 0; }
  static ring_offset next_offset(std::uint64_t message) noexcept {
    return {.offset = 0, .wraps = message};
  }
  static void wait_for_event(watchdog& /*watch*/) noexcept {}
};

}  // namespace verbench::detail
