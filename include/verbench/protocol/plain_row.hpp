#pragma once
// A row as it is usually measured: a warm-up, then one loop.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>

#include <verbench/kernel/job.hpp>
#include <verbench/protocol/driver.hpp>
#include <verbench/protocol/payload.hpp>
#include <verbench/protocol/rows.hpp>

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

inline void run_untimed(driver& link, const payload& memory, std::uint64_t count) {
  memory.forget_arrivals();
  outcome unmeasured;
  link.run_loop(count, unmeasured);
  link.swap_tallies({});
}

inline row measure_row(driver& link, std::uint32_t size) {
  const settings& chosen = link.chosen();
  link.aim_at(size);
  const payload memory(link.deal(), chosen, link.work(), link.peer_keys().pattern);
  memory.prepare();
  const std::uint64_t warmup = warmup_for(chosen, size);
  if (link.deal().latency()) {
    link.work().warmup = warmup;
  } else {
    run_untimed(link, memory, warmup);
    memory.forget_arrivals();
  }

  outcome found;
  link.run_loop(chosen.iterations == 0 ? endless : chosen.iterations_at(size), found);
  account mine{link.tally_of(found), {}};
  account theirs{link.swap_tallies(mine.counted), {}};
  mine.found = inspect_when_landed(link, memory);
  std::uint64_t untimed = warmup;
  if (const variant_id variant = link.deal().variant; variant.verb == verb_kind::write &&
                                                      !link.deal().latency() &&
                                                      is_reliable(variant.connection)) {
    // Writes that had stopped landing would leave the earlier ones to be found, so one more goes
    // to cleared memory.
    run_untimed(link, memory, 1);
    ++untimed;
    mine.found.intact_bytes =
        std::min(mine.found.intact_bytes, inspect_when_landed(link, memory).intact_bytes);
  }
  theirs.found = link.peer().trade(mine.found, "its results");
  return make_row(link.run(), size, untimed, mine, theirs, found, link.work().clock);
}

}  // namespace verbench::detail
