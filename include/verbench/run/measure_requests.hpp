#pragma once
// Measures the rows of a run that posts from rings of requests, a mix among them.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <fmt/format.h>

#include <verbench/run/load_plan.hpp>
#include <verbench/run/measure_validated.hpp>
#include <verbench/run/mix_row.hpp>
#include <verbench/run/payload.hpp>

namespace verbench::detail {

/// A write ping-pong waits for a byte that is not 0.
inline void prepare_last_bytes(synced_runner& runner) {
  if (!runner.plan().polls_last_byte()) return;
  constexpr std::size_t step = 16 << 20;
  const qp_context& any = runner.args().qps.front();
  const std::size_t bytes = runner.rings().memory().bytes();
  for (std::size_t done = 0; done < bytes; done += step, ++runner.peer().shared().progress) {
    runner.memory().set({any.send_buffer + done, std::min(step, bytes - done)}, std::byte{0x5a});
    runner.memory().clear({any.target_buffer + done, std::min(step, bytes - done)});
  }
}

/// Requests may overwrite each other, so what a timed loop leaves in memory proves nothing. Each
/// row ends instead with one validated request of each class on each QP. Where those may be lost,
/// it tries again until one arrives. Returns how many it sent on each QP.
inline std::uint64_t check_each_class(synced_runner& runner) {
  constexpr std::uint64_t most_tries = 16;
  if (skips_data_check(runner.run())) return 0;
  const bool is_client = runner.plan().side == role::client;
  std::uint64_t sent = 0;
  for (std::size_t i = 0; i < std::max<std::size_t>(runner.settings().mix.size(), 1); ++i) {
    bool arrived = false;
    for (std::uint64_t tries = 0; !arrived; ++tries, ++sent) {
      if (tries == most_tries) {
        throw_failure(
            fmt::format("{} messages of {} bytes stopped arriving during the run [{}]",
                        name(runner.rings().args().classes[i].verb),
                        runner.rings().args().classes[i].size, describe_ends(runner.run(), 0)),
            "look for a link that went down, and try `connection` RC, which names the fault");
      }
      const message::validation_batch own{1, false, random_word()};
      const auto theirs = runner.peer().swap_with_peer(own, "the check of its data");
      validation_buffers memory(runner, (is_client ? own : theirs).seed, sent + 1, 1,
                                static_cast<std::uint8_t>(i));
      const std::uint64_t received = runner.run_untimed(1);
      message::counts here;
      here.received = memory.check(received) + (runner.plan().is_target() ? 0 : 1);
      arrived = runner.swap_counts(here).received != 0 && here.received != 0;
    }
  }
  runner.rings().use_rings();
  return sent;
}

/// `found` gets what the measured loop found.
inline row measure_requests(synced_runner& runner, std::uint32_t size, loop_result& found) {
  const settings& settings = runner.settings();
  runner.set_size(size);
  prepare_last_bytes(runner);
  std::uint64_t untimed = runner.warm_up(size, [] {});
  runner.begin_measuring();
  runner.run_loop(settings.iterations == 0 ? endless : settings.iterations_at(size), found);
  side_counts mine{runner.counts_of(found), {}};
  side_counts theirs{runner.swap_counts(mine.counted), {}};
  // A lossy link that carried nothing gets the usual explanation of that.
  const bool none_arrived = runner.args().lossy &&
                            runner.plan().variant.every_verb(consumes_recv) &&
                            mine.counted.received + theirs.counted.received == 0;
  if (const std::uint64_t checked = none_arrived ? 0 : check_each_class(runner); checked != 0) {
    untimed += checked;
    if (!is_atomic(runner.plan().variant.verb))
      mine.found.intact_bytes = theirs.found.intact_bytes = size;
  }
  return make_row(runner.run(), size, untimed, mine, theirs, found, runner.args().clock);
}

/// Checks every byte of a row's traffic, and returns how many requests that took. A probe would
/// disturb the batches' memory, so it is off.
inline std::uint64_t validate_apart(synced_runner& runner, std::uint32_t size) {
  loop_result found;
  runner.set_probing(false);
  const traffic flow = validated_row(runner, size, found).measure().from_client;
  runner.set_probing(true);
  runner.rings().use_rings();
  // Only this pass can see a lost UC write.
  if (const std::uint64_t lost = flow.lost().value_or(0); lost != 0) {
    notify(runner.plan().opts,
           fmt::format("{} of the {} requests that `data_validation` checked were lost; the row's "
                       "figures come from a second pass, which can count only lost sends",
                       lost, flow.sent));
  }
  return flow.warmup + flow.sent;
}

/// A row of a run with rings, or with `data_validation`. `found` gets what the measured loops
/// found.
inline row measure_rings_or_batches(synced_runner& runner, std::uint32_t size, loop_result& found) {
  const settings& settings = runner.settings();
  if (measures_validated_batches(settings)) return validated_row(runner, size, found).measure();
  const std::uint64_t validated = settings.data_validation ? validate_apart(runner, size) : 0;
  row made = measure_requests(runner, size, found);
  made.from_client.warmup += validated;
  return made;
}

/// The rows of a mix. The client chooses each row's load, and says whether the round goes on.
class mix_rows {
 public:
  explicit mix_rows(synced_runner& runner) : runner_(runner), settings_(runner.settings()) {}

  [[nodiscard]] bool round_goes_on() const { return plan_.has_value(); }

  row next(std::uint32_t size) {
    const bool is_client = runner_.plan().side == role::client;
    if (!plan_) {
      plan_.emplace(settings_);
      if (settings_.probe) measure_idle_probe(size);
    }
    const std::optional<load_figures> load = is_client ? plan_->next() : std::nullopt;
    runner_.set_load(load ? load->offered_per_s : 0);
    loop_result found;
    row made = measure_rings_or_batches(runner_, size, found);
    if (is_client) {
      made.load = load;
      add_classes(settings_, found, runner_.args().clock, made);
      if (settings_.probe) add_probe(found, made);
    }
    const message::mix_step own{is_client && plan_->add(made), made.load};
    const message::mix_step theirs = runner_.peer().swap_with_peer(own, "the end of a row");
    if (!is_client) made.load = theirs.load;
    if (!(is_client ? own : theirs).round_goes_on) plan_.reset();
    return made;
  }

 private:
  void measure_idle_probe(std::uint32_t size) {
    runner_.set_load(0);
    runner_.warm_up(size, [] {});
    loop_result found;
    runner_.run_only_probes(found);
    if (runner_.args().sends) idle_ = probe_latency(settings_, found, runner_.args().clock);
  }

  void add_probe(const loop_result& found, row& made) const {
    made.probe = {settings_.probe.value(), probe_latency(settings_, found, runner_.args().clock),
                  idle_};
    if (!made.probe->latency)
      notify(runner_.plan().opts, "no probe fell due in this row; use a longer run");
    if (found.load.probes_held_back == 0) return;
    notify(
        runner_.plan().opts,
        fmt::format("{} probes waited because {} were in flight, so the probe's latency includes "
                    "a backlog of its own; lower `probe_per_s`",
                    found.load.probes_held_back, probe_slots));
  }

  synced_runner& runner_;
  const settings& settings_;
  std::optional<load_plan> plan_;
  std::optional<latency_figures> idle_;
};

}  // namespace verbench::detail
