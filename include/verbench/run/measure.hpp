#pragma once
// A row as it is usually measured: a warm-up, then one loop.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/run/synced_runner.hpp>

namespace verbench::detail {

/// Nothing tells the target of a write, so the control message may have overtaken the last one.
inline message::payload_check inspect_when_landed(synced_runner& link, const payload& memory) {
  if (link.discards_data()) return {};
  const loop_args& args = link.args();
  const deadline give_up = after(straggler_wait);
  message::payload_check found = memory.inspect();
  while (is_write(link.plan().variant.verb) &&
         found.intact_bytes.value_or(args.size) != args.size && !expired(give_up)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    found = memory.inspect();
  }
  return found;
}

/// Writes that had stopped landing would leave the earlier ones to be found, so one more goes to
/// cleared memory. A plain ping-pong would have stalled, and a lost UC write proves nothing.
inline bool ends_with_a_write(const synced_runner& link) {
  const variant_id variant = link.plan().variant;
  if (variant.verb == verb_kind::write_imm) return link.peer().peer_has(feature::last_immediate);
  return variant.verb == verb_kind::write && !link.plan().latency() &&
         is_reliable(variant.connection);
}

/// Under a rate limit, a timed row may end before some queue pair has had its turn.
inline bool reached_every_queue_pair(const synced_runner& link, std::uint32_t size,
                                     std::uint64_t sent) {
  if (!link.args().in_bursts || link.chosen().duration_s == 0) return true;
  const std::uint64_t turn = burst_for(link.plan().opts, size) + link.chosen().post_list;
  return sent >= turn * link.chosen().queue_pairs;
}

inline row measure_row(synced_runner& link, std::uint32_t size) {
  const settings& chosen = link.chosen();
  link.set_size(size);
  const payload memory(link.plan(), chosen, link.args(), link.peer_qp_info().pattern);
  memory.prepare();
  std::uint64_t untimed = link.warm_up(size, [&] { memory.forget_arrivals(); });

  loop_result found;
  link.run_loop(chosen.iterations == 0 ? endless : chosen.iterations_at(size), found);
  side_counts mine{link.counts_of(found), {}};
  side_counts theirs{link.swap_counts(mine.counted), {}};
  mine.found = inspect_when_landed(link, memory);
  const bool reads = link.plan().variant.verb == verb_kind::read;
  if (!reached_every_queue_pair(link, size, (reads ? mine : theirs).counted.sent))
    mine.found.intact_bytes.reset();
  if (ends_with_a_write(link)) {
    memory.forget_arrivals();
    const bool arrived = link.run_untimed(1) == chosen.queue_pairs || !link.args().lossy;
    ++untimed;
    if (const auto last = inspect_when_landed(link, memory).intact_bytes; last && arrived)
      mine.found.intact_bytes = std::min(mine.found.intact_bytes.value_or(*last), *last);
  }
  theirs.found = link.peer().swap_with_peer(mine.found, "its results");
  if (!reached_every_queue_pair(link, size, (reads ? theirs : mine).counted.sent) &&
      !link.peer().peer_has(feature::whole_window)) {
    theirs.found.intact_bytes.reset();  // The first release looks regardless.
  }
  return make_row(link.run(), size, untimed, mine, theirs, found, link.args().clock);
}

}  // namespace verbench::detail
