#pragma once
// Which side sends, and which side measures.

#include <verbench/measure/result.hpp>

namespace verbench {
namespace detail {

constexpr role other(role side) { return side == role::client ? role::server : role::client; }

inline const host& end_of(const result& run, role side) {
  return side == run.side ? run.local : run.peer;
}

/// The side that sends in a one-way run, and that starts a ping-pong.
constexpr role leader(const auto& options_or_settings) {
  return options_or_settings.reversed ? role::server : role::client;
}

constexpr bool sends(variant_id variant, role side, const auto& options_or_settings) {
  return side == leader(options_or_settings) || options_or_settings.bidirectional ||
         is_ping_pong(variant);
}

/// The target of reads and atomics gets no completions. Under a rate limit, the other side's round
/// trips would consist mostly of the leader's pauses. The server of bursts only replies.
inline bool only_leader_measures(const result& run) {
  return run.variant.test == test_kind::latency &&
         (is_read_or_atomic(run.variant.verb) || run.settings.offered_load ||
          run.settings.mode == test_mode::bursts);
}

}  // namespace detail

/// Whether the side that made this result posted messages.
inline bool sends_messages(const result& run) {
  return detail::sends(run.variant, run.side, run.settings);
}

/// Whether the side that made this latency result timed round trips itself.
inline bool takes_samples(const result& run) {
  return !detail::only_leader_measures(run) || run.side == detail::leader(run.settings);
}

}  // namespace verbench
