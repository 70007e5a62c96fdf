#pragma once
// Sets of the benchmark programs, to say which programs a flag is for.

#include <array>
#include <cstdint>
#include <string_view>

#include <verbench/measure/result.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::tools {

/// A latency program and a bandwidth program, such as ib_send_lat and ib_send_bw.
struct program_family {
  std::string_view name;
  verb_kind verb;
  bool raw = false;
};

inline constexpr std::array<program_family, 5> program_families{
    {{"ib_send", verb_kind::send},
     {"ib_write", verb_kind::write},
     {"ib_read", verb_kind::read},
     {"ib_atomic", verb_kind::fetch_add},
     {"raw_ethernet", verb_kind::send, true}}};

/// Two bits for each family, in the order above. The lower bit is the latency program. Raw
/// Ethernet has two more programs, whose bits follow, and then verbench mix has one.
using program_set = std::uint32_t;

namespace for_programs {
inline constexpr program_set send = 0b11;
inline constexpr program_set write = send << 2;
inline constexpr program_set read = send << 4;
inline constexpr program_set atomic = send << 6;
inline constexpr program_set burst_lat = 1U << 10;
inline constexpr program_set fs_rate = 1U << 11;
inline constexpr program_set raw_traffic = (send << 8) | burst_lat;
inline constexpr program_set raw = raw_traffic | fs_rate;
inline constexpr program_set ib = send | write | read | atomic;
inline constexpr program_set mix = 1U << 12;
inline constexpr program_set connected = ib | mix;
inline constexpr program_set all = ib | raw | mix;
inline constexpr program_set lat = 0b01'01'01'01'01;
inline constexpr program_set bw = lat << 1;
inline constexpr program_set traffic = all & ~fs_rate;
inline constexpr program_set with_samples = lat | burst_lat | fs_rate;
}  // namespace for_programs

/// The one program that runs `variant`.
constexpr program_set program_of(variant_id variant, test_mode mode = test_mode::plain) {
  if (mode != test_mode::plain)
    return mode == test_mode::bursts ? for_programs::burst_lat : for_programs::fs_rate;
  if (variant.is_mix()) return for_programs::mix;
  const program_set test =
      variant.test == test_kind::latency ? for_programs::lat : for_programs::bw;
  if (variant.alone) return test & for_programs::raw;
  if (is_send(variant.verb)) return test & for_programs::send;
  if (is_write(variant.verb)) return test & for_programs::write;
  return test & (is_atomic(variant.verb) ? for_programs::atomic : for_programs::read);
}

}  // namespace verbench::tools
