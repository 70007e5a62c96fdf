#pragma once
// The NIC's clock, which stamps CQEs. A tick is 6.4 ns, so that taking ticks for nanoseconds shows.

#include <endian.h>
#include <rdma/mlx5-abi.h>

#include "../model/registers.hpp"
#include "../model/timers.hpp"

namespace rig::mlx5 {

inline constexpr u64 clock_khz = 156'250;
inline constexpr u64 timestamp_mask = ~u64{0} >> 1;

inline u64 ticks_at(nanoseconds time) {
  constexpr u64 at_boot = u64{1} << 40;
  const auto ns = static_cast<u64>(time.count());
  const auto drift_ns = static_cast<u64>(static_cast<double>(ns) *
                                         static_cast<double>(settings.clock_drift_ppm) / 1e6);
  return at_boot + ((ns + drift_ns) * 5 / 32);
}

/// The high half of the count, then the low half.
inline register_page clock_page() {
  return {.on_load = [](u32 offset) {
    const u64 ticks = ticks_at(now());
    return htobe32(static_cast<u32>(offset == 0 ? ticks >> 32 : ticks));
  }};
}

/// What libmlx5 needs to turn ticks into the time of day.
inline mlx5_ib_clock_info clock_info() {
  const nanoseconds time_of_day = std::chrono::system_clock::now().time_since_epoch();
  mlx5_ib_clock_info info{};
  info.nsec = static_cast<u64>(time_of_day.count());
  info.cycles = ticks_at(now());
  info.shift = 23;
  info.mult = static_cast<u32>((u64{1'000'000} << info.shift) / clock_khz);
  info.mask = (u64{1} << 41) - 1;
  info.overflow_period = nanoseconds(10min).count();
  return info;
}

}  // namespace rig::mlx5
