#pragma once
// --run_infinitely: one load that never pauses, and a row for each interval of it.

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

/// Finds the losses of one direction, where its two ends are counted at slightly different times.
class loss_count {
 public:
  /// Returns how many of these `sent` are known to be lost, if `in_flight` may yet be counted.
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

/// The leader's clock ends each interval: it sends its reading, and the other side answers with its
/// own. A side whose peer has gone silent goes on by its own clock, with nothing from the peer.
class continuous_rows {
 public:
  /// Starts the load. `peer` is null where the other end tells nothing. `memory` may be null.
  continuous_rows(loop_runner& link, peer_monitor& watch, control_connection* peer,
                  const payload* memory)
      : link_(link),
        settings_(link.chosen()),
        watch_(watch),
        peer_(peer),
        memory_(memory),
        leads_(peer == nullptr || link.plan().side == leader(settings_)),
        period_(std::chrono::seconds(settings_.duration_s)),
        load_(link) {
    // A listener with no control connection has no rows until its traffic begins.
    while (link.args().no_start_timeout && watch.shared().progress == 0)
      sleep_until(after(wait_slice));
    due_ = after(period_);
  }

  row next(std::uint32_t size) {
    std::optional<message::reading> heard;
    if (leads_) {
      sleep_until(due_);
      ++number_;
    } else {
      heard = await_peer(due_, true);
      if (heard) number_ = heard->number;
    }
    // After a stop of this process, one long row covers the rows that were missed.
    do due_ += period_;
    while (due_ < after(period_ / 2));
    if (heard) due_ = after(period_);

    const loop_result found = load_.read();
    const message::counts mine = link_.counts_of(found);
    if (peer_ != nullptr) {
      peer_->send(message::reading{number_, mine});
      if (leads_) heard = await_peer(steady_now(), needs_peer());
    }
    return peer_ != nullptr ? shared_row(size, found, mine, heard) : lone_row(size, found, mine);
  }

 private:
  /// Two heartbeats, and so how late a peer's reading may be before the peer counts as silent.
  static constexpr std::chrono::milliseconds grace{600};

  void sleep_until(deadline until) {
    while (!expired(until)) {
      load_.check();
      watch_.check(
          std::min(wait_slice, std::chrono::ceil<std::chrono::milliseconds>(until - steady_now())));
    }
  }

  /// If this side `insists`, it waits for as long as the peer lives, whose output may be blocked.
  std::optional<message::reading> await_peer(deadline due, bool insists) {
    for (;;) {
      load_.check();
      if (auto heard = peer_->take_reading(number_ + (leads_ ? 0 : 1), after(wait_slice)))
        return heard;
      if (expired(due + grace) && !(insists && peer_->heard_within(grace))) return std::nullopt;
    }
  }

  [[nodiscard]] bool counts_at_receiver() const {
    return link_.args().lossy && consumes_recv(link_.plan().variant.verb) &&
           !link_.plan().latency();
  }
  [[nodiscard]] bool needs_peer() const { return settings_.bidirectional || counts_at_receiver(); }

  [[nodiscard]] row lone_row(std::uint32_t size, const loop_result& found,
                             const message::counts& mine) const {
    side_counts theirs{.counted = {}, .found = {}, .is_inferred = true};
    theirs.counted.sent = mine.received;
    return make_row(link_.run(), size, 0, {mine, {}}, theirs, found, link_.args().clock);
  }

  row shared_row(std::uint32_t size, const loop_result& found, const message::counts& mine,
                 const std::optional<message::reading>& heard) {
    const side_counts theirs{heard ? heard->counted : message::counts{}, {}};
    const bool reads = link_.plan().variant.verb == verb_kind::read;
    const side_counts own{mine, {look_for_data(reads ? mine.sent : theirs.counted.sent), {}}};
    row made = make_row(link_.run(), size, 0, own, theirs, found, link_.args().clock);

    rates total;
    for (const role sender : {role::client, role::server}) {
      if (!sends(link_.plan().variant, sender, settings_)) continue;
      traffic& flow = sender == role::client ? made.from_client : made.from_server.value();
      count_delivered(flow, sender, heard.has_value());
      const bool by_receiver = counts_at_receiver() || (!link_.plan().sends() && flow.at_receiver);
      const throughput counted =
          (by_receiver ? flow.at_receiver : flow.at_sender).value_or(throughput{});
      total = total + rates{counted.average_per_s(), counted.peak_per_s};
      if (by_receiver && !settings_.bidirectional) made.iterations = counted.messages;
    }
    if (made.bandwidth) made.bandwidth = bandwidth_of(link_.run(), total, size);
    return made;
  }

  /// Messages in flight as an interval ends are not lost ones.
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

  /// Writes and reads may complete and leave nothing in memory. So their target memory is cleared
  /// after one row, and must hold a message once a later row, wholly after that, has had enough.
  std::optional<std::uint32_t> look_for_data(std::uint64_t completed) {
    if (memory_ == nullptr || !memory_->can_clear_while_running()) return std::nullopt;
    if (rows_since_clearing_++ != 0) completed_since_clearing_ += completed;
    if (completed_since_clearing_ <= 2 * queued()) return std::nullopt;
    const deadline give_up = after(straggler_wait);
    std::uint32_t intact = memory_->best_intact_bytes();
    while (intact != link_.args().size && !expired(give_up)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      intact = memory_->best_intact_bytes();
    }
    memory_->clear_arrivals();
    rows_since_clearing_ = completed_since_clearing_ = 0;
    return intact;
  }

  /// The most that either side's send queues hold.
  [[nodiscard]] std::uint64_t queued() const {
    const std::uint64_t usual = link_.plan().latency() ? 1 : 128;
    return link_.plan().opts.tx_depth.value_or(usual) * settings_.queue_pairs;
  }

  loop_runner& link_;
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
