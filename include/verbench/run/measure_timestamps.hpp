#pragma once
// --nic_timestamps: splits round trips by the NIC's timestamps. docs/measurement.md defines the
// figures.
//
// The loop runs in batches, and only logs its completions. Around each batch a side reads the NIC's
// clock, and after it the sides swap their times over the control connection. So the messages are
// those of an ordinary run, the n-th times of both sides belong to the same round trip, and memory
// is bounded by one batch.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <verbench/control/messages.hpp>
#include <verbench/measure/histogram.hpp>
#include <verbench/run/synced_runner.hpp>
#include <verbench/verbs/nic_clock.hpp>

namespace verbench::detail {

/// Whole nanoseconds, and 0 for a negative time.
inline std::uint64_t whole_ns(double ns) {
  return static_cast<std::uint64_t>(std::round(std::max(ns, 0.0)));
}

/// One side's times for a batch. `answers` are the completions that its loop waited for.
/// `departures` are those of its sends, or empty if they do not show when the sends left.
inline message::nic_times times_of(const clock_relation& clocks, bool initiates,
                                   std::span<const completion_time> answers,
                                   std::span<const completion_time> departures) {
  message::nic_times times{.clock_uncertainty_ns = clocks.uncertainty_ns()};
  for (const completion_time& answer : answers) {
    const double delay_ns = clocks.delay_ns(answer.nic, answer.polled);
    times.poll_delay_ns.push_back(whole_ns(delay_ns));
    if (delay_ns < 0) ++times.negative_delays;
  }
  for (std::size_t i = 0; i < departures.size(); ++i) {
    const double left = clocks.nic_ns(departures[i].nic, departures[i].polled);
    const double arrived = clocks.nic_ns(answers[i].nic, answers[i].polled);
    times.turnaround_ns.push_back(whole_ns(initiates ? arrived - left : left - arrived));
  }
  return times;
}

/// The distributions of one row, from both sides' times.
class timestamp_totals {
 public:
  void add_poll_delays(role side, const message::nic_times& times) {
    distribution& into = side == role::client ? client_ : server_;
    for (const std::uint64_t delay : times.poll_delay_ns) into.ns.record(delay);
    into.negative += times.negative_delays;
    into.uncertainty_ns = std::max(into.uncertainty_ns.value_or(0), times.clock_uncertainty_ns);
  }

  /// Subtracts round trip by round trip. A difference of medians would be no round trip's time.
  void add_turnarounds(std::span<const std::uint64_t> initiators,
                       std::span<const std::uint64_t> responders) {
    for (std::size_t i = 0; i < initiators.size(); ++i) {
      responder_.ns.record(responders[i]);
      network_.ns.record(initiators[i] - std::min(initiators[i], responders[i]));
      if (initiators[i] < responders[i]) ++network_.negative;
    }
  }

  [[nodiscard]] timestamp_figures figures() const {
    return {client_.figures(), server_.figures(), responder_.figures(), network_.figures()};
  }

 private:
  struct distribution {
    histogram ns;
    std::uint64_t negative = 0;
    std::optional<double> uncertainty_ns;

    [[nodiscard]] std::optional<delay_figures> figures() const {
      if (ns.count() == 0) return std::nullopt;
      delay_figures made{.samples = ns.count(),
                         .negative_samples = negative,
                         .min_us = static_cast<double>(ns.min()) / 1000,
                         .max_us = static_cast<double>(ns.max()) / 1000,
                         .median_us = ns.percentile(500) / 1000,
                         .mean_us = ns.mean() / 1000,
                         .p99_us = ns.percentile(990) / 1000,
                         .p99_9_us = ns.percentile(999) / 1000};
      if (uncertainty_ns) made.clock_uncertainty_us = *uncertainty_ns / 1000;
      return made;
    }
  };

  distribution client_;
  distribution server_;
  distribution responder_;
  distribution network_;
};

/// Runs the measured loops of one row. Both sides make the same calls.
class timestamped_batches {
 public:
  explicit timestamped_batches(synced_runner& runner)
      : runner_(runner), args_(runner.args()), settings_(runner.settings()) {
    if (runner.plan().reads_timestamps()) clock_.emplace(runner.plan().device);
  }

  /// The most round trips on each QP. One message must hold the times of all threads.
  [[nodiscard]] std::uint64_t longest() const { return wire::max_items / settings_.threads; }

  /// Runs one loop of `count` measured round trips, and adds its times to the figures.
  void run_batch(std::uint64_t count, loop_result& found) {
    const clock_reading before = clock_ ? clock_->read() : clock_reading{};
    args_.features.logs_timestamps = true;
    runner_.run_loop(count, found);
    args_.features.logs_timestamps = false;
    const clock_reading after = clock_ ? clock_->read() : clock_reading{};
    runner_.swap_counts({});

    const message::nic_times mine = clock_ ? own_times(found, before, after) : message::nic_times{};
    found.send_times.clear();
    found.receive_times.clear();
    const message::nic_times theirs = runner_.peer().swap_with_peer(mine, "its NIC's times");
    if (theirs.turnaround_ns.size() != mine.turnaround_ns.size()) wire::malformed();
    totals_.add_poll_delays(runner_.plan().side, mine);
    totals_.add_poll_delays(other(runner_.plan().side), theirs);
    totals_.add_turnarounds((args_.initiates ? mine : theirs).turnaround_ns,
                            (args_.initiates ? theirs : mine).turnaround_ns);
  }

  /// Runs a whole row after `warm_up`, and leaves `found` as one loop with no warm-up would.
  /// Returns how many more untimed round trips it made on each QP.
  std::uint64_t run_row(std::uint32_t size, loop_result& found) {
    const bool timed = settings_.iterations == 0;
    std::uint64_t left = timed ? endless : settings_.iterations_at(size);
    std::uint64_t measured = 0;
    std::uint64_t untimed = 0;
    deadline end = deadline::max();
    // The first batch is mostly the end of the warm-up, and shows how long a round trip takes.
    for (std::uint64_t count = 1; count != 0;) {
      const std::uint64_t elapsed_before_ns = found.disturbed.elapsed_ns;
      run_batch(count, found);
      if (timed && measured == 0) end = after(std::chrono::seconds(settings_.duration_s));
      measured += count;
      left -= count;
      const std::uint64_t round_trip_ns = (found.disturbed.elapsed_ns - elapsed_before_ns) /
                                          ((args_.warmup + count) * settings_.threads);
      count = agree_on_count(std::min(left, longest()), end, round_trip_ns);
      // The pause has cooled the caches, and a batch's first round trip waits for the peer to
      // start.
      args_.warmup = count == 0 ? 0 : std::clamp<std::uint64_t>(count / 8, 1, 100);
      untimed += args_.warmup;
    }
    found.sent = args_.sends ? measured * settings_.queue_pairs : 0;
    found.received = is_ping_pong(runner_.plan().variant) ? found.sent : 0;
    return untimed;
  }

  [[nodiscard]] timestamp_figures figures() const { return totals_.figures(); }

 private:
  /// Short enough that the drift between two oscillators stays steady.
  static constexpr std::chrono::nanoseconds batch_time = std::chrono::milliseconds(250);

  /// The initiator decides, because only it is sure to have timed the last batch. 0 ends the row.
  std::uint64_t agree_on_count(std::uint64_t most, deadline end, std::uint64_t round_trip_ns) {
    if (!args_.initiates) {
      const auto next = runner_.peer().expect<message::timestamp_batch>("the next batch");
      if (next.count > most) wire::malformed();
      return next.count;
    }
    message::timestamp_batch next;
    if (const auto time = std::min<std::chrono::nanoseconds>(batch_time, end - steady_now());
        time.count() > 0) {
      const auto fitting = static_cast<std::uint64_t>(time.count()) / (round_trip_ns + 1);
      next.count = std::min(std::max<std::uint64_t>(fitting, 1), most);
    }
    runner_.peer().send(next);
    return next.count;
  }

  [[nodiscard]] message::nic_times own_times(const loop_result& found, clock_reading before,
                                             clock_reading after) const {
    const clock_relation clocks(clock_.value().counter(), args_.clock, before, after);
    std::span<const completion_time> departures;
    // A UD send completes when it leaves. A reliable one completes with its ACK.
    if (runner_.plan().transport().datagram()) departures = found.send_times;
    return times_of(clocks, args_.initiates,
                    args_.receives ? found.receive_times : found.send_times, departures);
  }

  synced_runner& runner_;
  loop_args& args_;
  const settings& settings_;
  std::optional<nic_clock> clock_;  ///< Empty on the target of reads and atomics.
  timestamp_totals totals_;
};

}  // namespace verbench::detail
