#pragma once
// Measures an ordinary row: a warm-up, then one timed loop.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/explain_gpu.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/measure_timestamps.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/run/synced_runner.hpp>

namespace verbench::detail {

/// If writes stop arriving mid-run, the earlier ones would still pass the check. So the row ends
/// with one more write, into cleared memory. A write ping-pong needs none, because it would have
/// stalled. One lost write proves nothing on UC, which has `check_last_uc_writes`.
inline bool ends_with_a_write(const synced_runner& runner) {
  const variant_id variant = runner.plan().variant;
  if (variant.verb == verb_kind::write_imm) return runner.peer().peer_has(feature::last_immediate);
  return variant.verb == verb_kind::write && !runner.plan().latency() &&
         is_reliable(variant.connection);
}

/// In a sweep, receives that were posted for one size overlap at the next. So the send that
/// completed last is intact only if none overtook it, and one more, sent alone, is checked instead.
inline bool ends_with_a_send(const synced_runner& runner) {
  const run_plan& plan = runner.plan();
  const bool may_overtake = plan.unordered() || runner.settings().out_of_order;
  return is_send(plan.variant.verb) && !plan.latency() && may_overtake &&
         runner.settings().sizes.size() > 1;
}

/// On a GPU, what a receive, a read or an atomic brings can stop arriving just as a write can.
inline bool ends_with_a_gpu_check(const synced_runner& runner) {
  const result& run = runner.run();
  return (run.local.memory.on_device() || run.peer.memory.on_device()) &&
         !is_write(run.variant.verb) && runner.peer().peer_has(feature::peer_memory);
}

/// Under a rate limit, a timed row may end before every QP has sent.
inline bool reached_every_queue_pair(const synced_runner& runner, std::uint32_t size,
                                     std::uint64_t sent) {
  if (!runner.args().in_bursts || runner.settings().duration_s == 0) return true;
  const std::uint64_t turn = burst_for(runner.plan().opts, size) + runner.settings().post_list;
  return sent >= turn * runner.settings().queue_pairs;
}

/// UC writes complete even if the link has died, and their target counts nothing. So unless the row
/// fails anyway, it ends with single writes into cleared memory, until one leaves a trace in each
/// direction. Returns how many it sent on each QP.
inline std::uint64_t check_last_uc_writes(synced_runner& runner, const payload& memory,
                                          const side_counts& mine, const side_counts& theirs) {
  constexpr std::uint64_t most = 16;
  const variant_id variant = runner.plan().variant;
  if (variant.verb != verb_kind::write || runner.plan().latency() ||
      is_reliable(variant.connection) || !runner.peer().peer_has(feature::last_uc_write) ||
      mine.found.intact_bytes == 0U || theirs.found.intact_bytes == 0U)
    return 0;
  bool arrived_here = false;
  bool arrived_there = false;
  for (std::uint64_t count = 1; count <= most; ++count) {
    memory.forget_arrivals();
    runner.run_untimed(1);
    message::payload_check here = inspect_when_landed(runner, memory);
    if (here.intact_bytes) here.intact_bytes = memory.best_intact_bytes();
    const message::payload_check there = runner.peer().swap_with_peer(here, "its results");
    arrived_here = arrived_here || here.intact_bytes != 0U;
    arrived_there = arrived_there || there.intact_bytes != 0U;
    if (arrived_here && arrived_there) return count;
  }
  const role side = runner.plan().side;
  throw_failure(fmt::format("at {} bytes, the {}'s writes stopped arriving during the run [{}]",
                            runner.args().size, name(arrived_here ? side : other(side)),
                            describe_ends(runner.run(), 0)),
                "look for a link that went down, and try `connection` RC, which names the fault");
}

inline row measure_row(synced_runner& runner, std::uint32_t size) {
  const settings& settings = runner.settings();
  runner.set_size(size);
  const payload memory(runner, runner.peer_qp_info().pattern);
  memory.prepare();
  std::uint64_t untimed = runner.warm_up(size, [&] { memory.forget_arrivals(); });

  loop_result found;
  std::optional<timestamp_figures> by_nic;
  if (settings.nic_timestamps) {
    timestamped_batches batches(runner);
    untimed += batches.run_row(size, found);
    by_nic = batches.figures();
  } else {
    runner.begin_measuring();
    runner.run_loop(settings.iterations == 0 ? endless : settings.iterations_at(size), found);
  }
  side_counts mine{runner.counts_of(found), {}};
  side_counts theirs{runner.swap_counts(mine.counted), {}};
  mine.found = inspect_when_landed(runner, memory);
  const bool reads = runner.plan().variant.verb == verb_kind::read;
  if (!reached_every_queue_pair(runner, size, (reads ? mine : theirs).counted.sent) ||
      ends_with_a_send(runner))
    mine.found.intact_bytes.reset();
  if (ends_with_a_write(runner) || ends_with_a_send(runner) || ends_with_a_gpu_check(runner)) {
    memory.forget_arrivals();
    const bool arrived = runner.run_untimed(1) == settings.queue_pairs || !runner.args().lossy;
    ++untimed;
    const message::payload_check last = inspect_when_landed(runner, memory);
    if (last.intact_bytes && arrived) {
      mine.found.intact_bytes =
          std::min(mine.found.intact_bytes.value_or(*last.intact_bytes), *last.intact_bytes);
    }
    mine.found.atomic_counter = last.atomic_counter;
    if (!skips_data_check(runner.run()) && memory.lacks_atomic_results())
      throw_unchanged_gpu(runner.run(), size);
  }
  theirs.found = runner.peer().swap_with_peer(mine.found, "its results");
  if (!reached_every_queue_pair(runner, size, (reads ? theirs : mine).counted.sent) &&
      !runner.peer().peer_has(feature::whole_window)) {
    theirs.found.intact_bytes.reset();  // The first release checks such QPs too.
  }
  untimed += check_last_uc_writes(runner, memory, mine, theirs);
  row made = make_row(runner.run(), size, untimed, mine, theirs, found, runner.args().clock);
  made.nic_timestamps = by_nic;
  return made;
}

}  // namespace verbench::detail
