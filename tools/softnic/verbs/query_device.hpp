#pragma once
// What a device says that it can do.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

namespace softnic {

/// What packet pacing accepts, besides 0 for no limit.
inline constexpr std::uint32_t slowest_pace_kbps = 1;
inline constexpr std::uint32_t fastest_pace_kbps = 100'000'000;

int query_device(ibv_context* base, const ibv_query_device_ex_input* input,
                 ibv_device_attr_ex* attributes, std::size_t size);

}  // namespace softnic
