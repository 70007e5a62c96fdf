#pragma once
// --run_infinitely: a load that never pauses, with a row for each interval.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <thread>
#include <utility>

#include <verbench/control/connection.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/observer.hpp>
#include <verbench/run/payload.hpp>

namespace verbench::detail {

/// Counts the losses in one direction, whose two ends are read at slightly different times.
class loss_count {
 public:
  /// Returns how many of `sent` are certainly lost, given that `in_flight` may still arrive.
  std::uint64_t add(std::uint64_t sent, std::uint64_t received, std::uint64_t in_flight) {
    sent_ += sent;
    accounted_for_ += received;
    const std::uint64_t missing = sent_ - std::min(sent_, accounted_for_ + in_flight);
    accounted_for_ += missing;
    return std::min(missing, sent - std::min(sent, received));
  }

 private:
  std::uint64_t sent_ = 0;
  std::uint64_t accounted_for_ = 0;
};

/// The leader's clock ends each interval: the leader sends its reading, and the other side answers
/// with its own. If the peer is silent, a side goes by its own clock and its own counts.
class continuous_rows {
 public:
  /// Starts the load. `peer` is null if the other end sends no readings. `memory` may be null.
  continuous_rows(loop_runner& runner, peer_monitor& watch, control_connection* peer,
                  const payload* memory)
      : runner_(runner),
        settings_(runner.settings()),
        watch_(watch),
        peer_(peer),
        memory_(memory),
        leads_(peer == nullptr || runner.plan().side == leader(settings_)),
        period_(std::chrono::seconds(settings_.duration_s)),
        load_(runner) {
    // A receiver with no control connection prints no rows until its traffic begins.
    while (runner.args().no_start_timeout && watch.shared().progress == 0)
      sleep_until(after(wait_slice));
    due_ = after(period_);
  }

  row next(std::uint32_t size) {
    std::optional<message::reading> peer_reading;
    if (leads_) {
      sleep_until(due_);
      ++number_;
    } else {
      peer_reading = await_peer(due_, true);
      if (peer_reading) number_ = peer_reading->number;
    }
    const loop_result found = load_.read();
    // If this process was suspended or the loop was slow, one long row covers the missed ones.
    do due_ += period_;
    while (due_ < after(period_ / 2));
    if (peer_reading) due_ = after(period_);

    const message::counts mine = runner_.counts_of(found);
    if (peer_ != nullptr) {
      peer_->send(message::reading{number_, mine});
      if (leads_) peer_reading = await_peer(steady_now(), needs_peer());
    }
    return peer_ != nullptr ? shared_row(size, found, mine, peer_reading)
                            : local_row(size, found, mine);
  }

 private:
  /// Two heartbeats: how late a reading may be before the peer counts as silent.
  static constexpr std::chrono::milliseconds grace{600};

  void sleep_until(deadline until) {
    while (!expired(until)) {
      load_.check();
      watch_.check(
          std::min(wait_slice, std::chrono::ceil<std::chrono::milliseconds>(until - steady_now())));
    }
  }

  /// With `waits_while_alive`, waits for as long as heartbeats arrive, since the peer's output may
  /// be blocked.
  std::optional<message::reading> await_peer(deadline due, bool waits_while_alive) {
    for (;;) {
      load_.check();
      if (auto peer_reading = peer_->take_reading(number_ + (leads_ ? 0 : 1), after(wait_slice)))
        return peer_reading;
      if (expired(due + grace) && !(waits_while_alive && peer_->received_within(grace)))
        return std::nullopt;
    }
  }

  [[nodiscard]] bool counts_at_receiver() const {
    return runner_.args().lossy && consumes_recv(runner_.plan().variant.verb) &&
           !runner_.plan().latency();
  }
  [[nodiscard]] bool needs_peer() const { return settings_.bidirectional || counts_at_receiver(); }

  [[nodiscard]] row local_row(std::uint32_t size, const loop_result& found,
                              const message::counts& mine) const {
    side_counts theirs{.counted = {}, .found = {}, .is_inferred = true};
    theirs.counted.sent = mine.received;
    return make_row(runner_.run(), size, 0, {mine, {}}, theirs, found, runner_.args().clock);
  }

  row shared_row(std::uint32_t size, const loop_result& found, const message::counts& mine,
                 const std::optional<message::reading>& peer_reading) {
    const side_counts theirs{peer_reading ? peer_reading->counted : message::counts{}, {}};
    const bool reads = runner_.plan().variant.verb == verb_kind::read;
    const side_counts own{mine, {check_data(reads ? mine.sent : theirs.counted.sent), {}}};
    row made = make_row(runner_.run(), size, 0, own, theirs, found, runner_.args().clock);

    rates total;
    for (const role sender : {role::client, role::server}) {
      if (!sends(runner_.plan().variant, sender, settings_)) continue;
      traffic& flow = sender == role::client ? made.from_client : made.from_server.value();
      count_delivered(flow, sender, peer_reading.has_value());
      const bool by_receiver =
          counts_at_receiver() || (!runner_.plan().sends() && flow.at_receiver);
      const throughput counted =
          (by_receiver ? flow.at_receiver : flow.at_sender).value_or(throughput{});
      total = total + rates{counted.average_per_s(), counted.peak_per_s};
      if (by_receiver && !settings_.bidirectional) made.iterations = counted.messages;
    }
    if (made.bandwidth) made.bandwidth = bandwidth_of(runner_.run(), total, size);
    return made;
  }

  /// Messages that are in flight when an interval ends are not lost.
  void count_delivered(traffic& flow, role sender, bool has_both_counts) {
    if (!flow.delivered) return;
    const std::uint64_t received = std::exchange(*flow.delivered, flow.sent);
    if (!counts_at_receiver()) return;
    // The leader counts first, so the other side's sends may be ahead by up to an interval.
    const bool is_leader = sender == leader(settings_);
    const std::uint64_t in_flight = queued() + (is_leader ? 0 : flow.sent);
    *flow.delivered -= (is_leader ? leaders_ : followers_).add(flow.sent, received, in_flight);
    if (!has_both_counts) flow.delivered.reset();
  }

  /// Writes and reads can complete without changing memory. So this clears the target memory after
  /// one row, and expects a message there once later rows have completed enough WRs.
  std::optional<std::uint32_t> check_data(std::uint64_t completed) {
    if (memory_ == nullptr || !memory_->can_clear_while_running()) return std::nullopt;
    if (rows_since_clearing_++ != 0) completed_since_clearing_ += completed;
    if (completed_since_clearing_ <= 2 * queued()) return std::nullopt;
    const deadline give_up = after(late_message_wait);
    std::uint32_t intact = memory_->best_intact_bytes();
    while (intact != runner_.args().size && !expired(give_up)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      intact = memory_->best_intact_bytes();
    }
    memory_->clear_arrivals();
    rows_since_clearing_ = completed_since_clearing_ = 0;
    return intact;
  }

  /// The number of WRs that one side's send queues can hold.
  [[nodiscard]] std::uint64_t queued() const {
    const std::uint64_t usual = runner_.plan().latency() ? 1 : 128;
    return runner_.plan().opts.tx_depth.value_or(usual) * settings_.queue_pairs;
  }

  loop_runner& runner_;
  const settings& settings_;
  peer_monitor& watch_;
  control_connection* peer_;
  const payload* memory_;
  bool leads_;
  std::chrono::nanoseconds period_;
  deadline due_;
  std::uint64_t number_ = 0;
  loss_count leaders_;
  loss_count followers_;
  std::uint64_t rows_since_clearing_ = 0;
  std::uint64_t completed_since_clearing_ = 0;
  observer load_;
};

}  // namespace verbench::detail
