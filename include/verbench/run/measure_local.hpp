#pragma once
// Measures a row against a peer that does not send its counts.

#include <cstdint>
#include <functional>

#include <fmt/format.h>

#include <verbench/run/loop_runner.hpp>
#include <verbench/run/make_row.hpp>

namespace verbench::detail {

/// `add_peer_counts` can add whatever the peer does send.
inline row measure_local_only(
    loop_runner& runner, std::uint32_t size, std::uint64_t warmup,
    const std::function<void(const message::counts& mine, side_counts& theirs)>& add_peer_counts =
        {}) {
  const settings& settings = runner.settings();
  std::uint64_t count = settings.iterations == 0 ? endless : settings.iterations;
  // The first round trip includes the wait for the peer to start, so it is not sampled. The
  // exception is the initiator with no control connection, whose peer has to be ready first.
  const bool peer_is_ready =
      runner.plan().protocol == wire_protocol::none && runner.args().initiates;
  const bool skips_first = is_ping_pong(runner.plan().variant) && count > 1 && !peer_is_ready &&
                           !runner.plan().in_burst_test();
  if (skips_first) {
    runner.args().warmup = warmup = 1;
    if (count != endless) --count;
  }
  loop_result found;
  const std::uint64_t began_ns = steady_ns();
  runner.run_now(count, found);

  side_counts mine{runner.counts_of(found), {}};
  if (auto& arrivals = mine.counted.receiving;
      arrivals && arrivals->messages == 0 && found.received != 0 && count != endless) {
    arrivals = {0, steady_ns() - began_ns, found.received, 0, {}};
    arrivals->peak_per_s = arrivals->average_per_s();
    notify(runner.plan().opts,
           fmt::format(
               "at {} bytes, one poll took every message, so the time includes the wait for the "
               "first; raise `iterations`, or go by the sender's figure",
               size));
  }
  side_counts theirs{.counted = {}, .found = {}, .is_inferred = true};
  const bool knows_count = settings.iterations != 0 && mine.counted.receiving;
  theirs.counted.sent =
      knows_count ? settings.iterations * settings.queue_pairs : mine.counted.received;
  if (add_peer_counts) add_peer_counts(mine.counted, theirs);
  row made = make_row(runner.run(), size, warmup, mine, theirs, found, runner.args().clock);
  if (skips_first && settings.iterations != 0) made.iterations = settings.iterations;
  return made;
}

}  // namespace verbench::detail
