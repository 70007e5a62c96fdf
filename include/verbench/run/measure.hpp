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
inline message::inspection inspect_when_landed(driver& link, const payload& memory) {
  if (link.discards_data()) return {};
  const job& work = link.work();
  const deadline give_up = after(straggler_wait);
  message::inspection found = memory.inspect();
  while (is_write(link.deal().variant.verb) &&
         found.intact_bytes.value_or(work.size) != work.size && !passed(give_up)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    found = memory.inspect();
  }
  return found;
}

/// Writes that had stopped landing would leave the earlier ones to be found, so one more goes to
/// cleared memory. A plain ping-pong would have stalled, and a lost UC write proves nothing.
inline bool ends_with_a_write(const driver& link) {
  const variant_id variant = link.deal().variant;
  if (variant.verb == verb_kind::write_imm) return link.peer().peer_has(feature::last_immediate);
  return variant.verb == verb_kind::write && !link.deal().latency() &&
         is_reliable(variant.connection);
}

/// Under a rate limit, a timed row may end before some queue pair has had its turn.
inline bool reached_every_queue_pair(const driver& link, std::uint32_t size, std::uint64_t sent) {
  if (!link.work().in_bursts || link.chosen().duration_s == 0) return true;
  const std::uint64_t turn = burst_for(link.deal().given, size) + link.chosen().post_list;
  return sent >= turn * link.chosen().queue_pairs;
}

inline row measure_row(driver& link, std::uint32_t size) {
  const settings& chosen = link.chosen();
  link.aim_at(size);
  const payload memory(link.deal(), chosen, link.work(), link.peer_keys().pattern);
  memory.prepare();
  std::uint64_t untimed = link.warm_up(size, [&] { memory.forget_arrivals(); });

  outcome found;
  link.run_loop(chosen.iterations == 0 ? endless : chosen.iterations_at(size), found);
  account mine{link.tally_of(found), {}};
  account theirs{link.swap_tallies(mine.counted), {}};
  mine.found = inspect_when_landed(link, memory);
  const bool reads = link.deal().variant.verb == verb_kind::read;
  if (!reached_every_queue_pair(link, size, (reads ? mine : theirs).counted.sent))
    mine.found.intact_bytes.reset();
  if (ends_with_a_write(link)) {
    memory.forget_arrivals();
    const bool arrived = link.run_untimed(1) == chosen.queue_pairs || !link.work().lossy;
    ++untimed;
    if (const auto last = inspect_when_landed(link, memory).intact_bytes; last && arrived)
      mine.found.intact_bytes = std::min(mine.found.intact_bytes.value_or(*last), *last);
  }
  theirs.found = link.peer().trade(mine.found, "its results");
  if (!reached_every_queue_pair(link, size, (reads ? theirs : mine).counted.sent) &&
      !link.peer().peer_has(feature::whole_window)) {
    theirs.found.intact_bytes.reset();  // The first release looks regardless.
  }
  return make_row(link.run(), size, untimed, mine, theirs, found, link.work().clock);
}

}  // namespace verbench::detail
