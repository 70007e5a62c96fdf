#pragma once
// Which knobs go together. A knob that is left to run time breaks no rule here.

#include <cstdint>
#include <string_view>

#include <verbench/variant/knobs.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::detail {

constexpr bool fixed_above(std::uint32_t value, std::uint32_t most) {
  return value != run_time && value > most;
}

constexpr bool fixed_outside(std::uint32_t value, std::uint32_t least, std::uint32_t most) {
  return value < least || fixed_above(value, most);
}

}  // namespace verbench::detail

// A macro, because static_assert takes its sentence only as a literal.
#define VERBENCH_DETAIL_CLASH(WHEN)                                                                \
  WHEN(fixed_outside(k.depth, 1, 15000), "depth is from 1 to 15000")                               \
  WHEN(fixed_outside(k.post_list, 1, 15000), "post_list is from 1 to 15000")                       \
  WHEN(fixed_outside(k.signal_interval, 1, 1024), "signal_interval is from 1 to 1024")             \
  WHEN(fixed_outside(k.inline_size, 0, 1024), "inline_size is from 0 to 1024")                     \
  WHEN(fixed_outside(k.size, 1, 0x7fffffff), "size is from 1 to 2147483647")                       \
  WHEN(v.test == test_kind::latency &&                                                             \
           (fixed_above(k.post_list, 1) || fixed_above(k.signal_interval, 1)),                     \
       "a latency test posts and signals one message at a time, so post_list and signal_interval " \
       "are 1")                                                                                    \
  WHEN(is_read_or_atomic(v.verb) && fixed_above(k.inline_size, 0),                                 \
       "reads and atomics carry no data to inline, so inline_size is 0")                           \
  WHEN(is_atomic(v.verb) && fixed_outside(k.size, 8, 8), "atomics move 8 bytes, so size is 8")     \
  WHEN(v.transport().datagram() && fixed_above(k.size, 4096),                                      \
       "a datagram fits in one packet, so size is at most 4096")                                   \
  WHEN(fixed_above(k.signal_interval, 1) && v.transport().signals_every_wr,                        \
       "SRD signals every request, so signal_interval is 1")                                       \
  WHEN(v.is_raw() && fixed_outside(k.size, 64, 9600), "a frame's size is from 64 to 9600")         \
  WHEN(v.is_mix() && k.size != run_time,                                                           \
       "each class of a mix has its own size, so leave size out")                                  \
  WHEN(v.is_mix() && k.posting == posting_api::direct,                                             \
       "direct posting writes WQEs of one kind, so a mix needs wr or post_send")                   \
  WHEN(k.posting == posting_api::direct && !v.transport().posts_directly,                          \
       "direct posting writes the WQEs of RC, UC, UD and DC only")                                 \
  WHEN(k.posting == posting_api::post_send && v.any_verb(v.transport().needs_wr_api),              \
       "only ibv_wr_* can name the destination of this verb on this connection type")              \
  WHEN(fixed_above(k.post_list, k.depth),                                                          \
       "a list must fit in the queue, so post_list is at most depth")                              \
  WHEN(fixed_above(k.signal_interval, k.depth),                                                    \
       "a queue with no signalled request never drains, so signal_interval is at most depth")      \
  WHEN(fixed_above(k.post_list, 1) && k.signal_interval != run_time &&                             \
           k.post_list % k.signal_interval != 0,                                                   \
       "every list ends in a signal, so post_list is a multiple of signal_interval")

namespace verbench {

/// Why `v` cannot be compiled with these knobs, in one sentence. Empty if it can.
constexpr std::string_view why_illegal(variant_id v, knobs k) {
  using detail::fixed_above;
  using detail::fixed_outside;
#define VERBENCH_DETAIL_RETURN(condition, sentence) \
  if (condition) return sentence;
  VERBENCH_DETAIL_CLASH(VERBENCH_DETAIL_RETURN)
#undef VERBENCH_DETAIL_RETURN
  return {};
}

/// The first release's name for `why_illegal`.
constexpr std::string_view objection_to(variant_id v, knobs k) { return why_illegal(v, k); }

namespace detail {

/// Deriving from this fails to compile, with the reason, unless the knobs suit the variant.
template <variant_id Variant, knobs Fixed>
struct must_suit {
#define VERBENCH_DETAIL_ASSERT(condition, sentence) \
  static_assert(why_illegal(Variant, Fixed) != (sentence), sentence);
  VERBENCH_DETAIL_CLASH(VERBENCH_DETAIL_ASSERT)
#undef VERBENCH_DETAIL_ASSERT
};

}  // namespace detail
}  // namespace verbench

#undef VERBENCH_DETAIL_CLASH
