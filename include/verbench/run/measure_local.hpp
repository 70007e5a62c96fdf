#pragma once
// A row against a peer that tells us nothing of its own counts.

#include <cstdint>
#include <functional>

#include <fmt/format.h>

#include <verbench/run/loop_runner.hpp>
#include <verbench/run/make_row.hpp>

namespace verbench::detail {

/// `hear_peer` may add what the peer does tell.
inline row measure_local_only(
    loop_runner& link, std::uint32_t size, std::uint64_t warmup,
    const std::function<void(const message::counts& mine, side_counts& theirs)>& hear_peer = {}) {
  const settings& chosen = link.chosen();
  std::uint64_t count = chosen.iterations == 0 ? endless : chosen.iterations;
  // The first round trip includes the wait for the peer to begin, so it is no sample. With no
  // control connection, though, the side that answers has to be ready first.
  const bool peer_is_ready = link.plan().protocol == wire_protocol::none && link.args().initiates;
  const bool spares_first = is_ping_pong(link.plan().variant) && count > 1 && !peer_is_ready;
  if (spares_first) {
    link.args().warmup = warmup = 1;
    if (count != endless) --count;
  }
  loop_result found;
  const std::uint64_t began_ns = steady_ns();
  link.run_now(count, found);

  side_counts mine{link.counts_of(found), {}};
  if (auto& arrivals = mine.counted.receiving;
      arrivals && arrivals->messages == 0 && found.received != 0 && count != endless) {
    arrivals = {0, steady_ns() - began_ns, found.received, 0, {}};
    arrivals->peak_per_s = arrivals->average_per_s();
    notify(link.plan().opts,
           fmt::format(
               "at {} bytes, one poll took every message, so the time includes the wait for the "
               "first; raise -n, or go by the sender's figure",
               size));
  }
  side_counts theirs{.counted = {}, .found = {}, .is_inferred = true};
  const bool knows_count = chosen.iterations != 0 && mine.counted.receiving;
  theirs.counted.sent =
      knows_count ? chosen.iterations * chosen.queue_pairs : mine.counted.received;
  if (hear_peer) hear_peer(mine.counted, theirs);
  row made = make_row(link.run(), size, warmup, mine, theirs, found, link.args().clock);
  if (spares_first && chosen.iterations != 0) made.iterations = chosen.iterations;
  return made;
}

}  // namespace verbench::detail
