#pragma once
// The sizes of this host's pages and cache lines.

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace verbench::detail {

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

inline std::uint32_t page_bytes() { return static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE)); }

inline std::uint32_t cache_line_bytes() {
  return static_cast<std::uint32_t>(std::max(::sysconf(_SC_LEVEL1_DCACHE_LINESIZE), 64L));
}

}  // namespace verbench::detail
