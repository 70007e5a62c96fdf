#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/receives.hpp>
#include <verbench/protocol/diagnose.hpp>
#include <verbench/protocol/endpoint.hpp>
#include <verbench/protocol/rows.hpp>
#include <verbench/protocol/vigil.hpp>

namespace verbench::detail {

/// The timeout, once more for every 64 MiB that may have to cross before anything completes.
inline std::chrono::seconds stall_limit_for(const options& given, std::uint64_t bytes_awaited) {
  const std::uint64_t seconds =
      given.timeout_s.value_or(default_timeout_s) * (1 + (bytes_awaited >> 26));
  return std::chrono::seconds(std::min(seconds, 365 * day_s));
}

/// The part of a job that stays the same for every size.
inline job job_for(endpoint& self, signals& shared) {
  const agreement& deal = self.deal;
  const settings& chosen = self.chosen;
  job work;
  work.lanes = self.lanes;
  work.send_cq = self.send_cq.get();
  work.receive_cq = self.receive_cq.get();
  work.srq = self.srq.get();
  work.shared = &shared;
  work.clock = timebase::calibrate();
  work.sends = deal.sends();
  work.receives = deal.receives();
  work.initiates = deal.side == leader(chosen);
  work.lossy = !is_reliable(deal.variant.connection);
  work.own_timer = deal.spoken != dialect::own;
  work.abandons = work.own_timer && !chosen.endless;
  work.depth = chosen.tx_depth;
  work.post_list = chosen.post_list;
  work.signal_interval = chosen.signal_interval;
  work.inline_size = chosen.inline_size;
  work.poll_batch = or_default(deal.given.poll_batch, 0);
  work.receive_depth = chosen.rx_depth;
  work.receive_length = self.layout.receive_bytes;
  work.receive_headroom = self.layout.headroom != 0 ? grh_bytes : 0;
  work.receive_addresses = self.layout.receive_ring;
  work.twin_offset = static_cast<std::uint32_t>(self.layout.twin_offset);
  work.rare.wakeups = self.wakeups.get();
  work.rare.receive_list = work.receives ? chosen.receive_list : 1;
  work.rare.keeps_samples = deal.given.keep_samples;
  if (deal.given.time_each_port && work.sends) work.rare.lanes_per_port = chosen.queue_pairs / 2;

  // Between two of ours, only the leader pauses. perftest pauses on both sides.
  const ticks gap =
      work.clock.to_ticks(std::chrono::microseconds(deal.given.latency_gap_us.value_or(0)));
  if (work.initiates || work.own_timer) work.rare.gap = gap;
  if (!work.initiates || (work.own_timer && is_ping_pong(deal.variant))) work.rare.peer_gap = gap;
  return work;
}

/// Runs a variant's loop on a connected endpoint, and explains it if it fails. Keeping in step with
/// the peer is the dialect's job.
class runner {
 public:
  /// Receives are posted on return.
  runner(endpoint& self, vigil& peer, const result& run, loop timed_loop,
         std::uint32_t peer_signal_interval)
      : self_(self),
        vigil_(peer),
        run_(run),
        loop_(timed_loop),
        work_(job_for(self, peer.shared())),
        unsignalled_(std::max(self.chosen.signal_interval, peer_signal_interval)) {
    aim_at(chosen().sizes.front());
    fill_receive_queues();
  }

  [[nodiscard]] const agreement& deal() const { return self_.deal; }
  [[nodiscard]] const settings& chosen() const { return self_.chosen; }
  [[nodiscard]] const memory_layout& layout() const { return self_.layout; }
  [[nodiscard]] const result& run() const { return run_; }
  [[nodiscard]] bool discards_data() const { return self_.payload.is_null(); }
  [[nodiscard]] std::chrono::seconds stall_limit() const { return stall_limit_; }
  job& work() { return work_; }

  void aim_at(std::uint32_t size) {
    work_.size = size;
    done_in_row_ = 0;
    if (!deal().latency())
      work_.addresses = cycle::of(size, chosen().cycle_bytes, chosen().cache_line_bytes);
    if (layout().receive_ring.span == 0 && is_send(deal().variant.verb)) {
      work_.receive_addresses = work_.addresses;
      for (lane& each : self_.lanes) each.next_receive = {};
    }
    const std::chrono::seconds pause = pace(size);
    stall_limit_ =
        pause + stall_limit_for(deal().given, unsignalled_ * chosen().queue_pairs * size);
    work_.stall_limit = work_.clock.to_ticks(stall_limit_);
    // Silence is all that tells of the end where the peer does not.
    work_.quiet_limit =
        work_.clock.to_ticks(work_.own_timer ? pause + std::chrono::seconds(1) : straggler_wait);
    vigil_.set_limits(stall_limit_for(deal().given, 0), stall_limit_);
  }

  /// Moves `count` messages on each lane. Samples and windows are added to those that `found`
  /// holds.
  void run_now(std::uint64_t count, outcome& found) {
    work_.count = count;
    work_.duration =
        work_.clock.to_ticks(std::chrono::seconds(work_.timed() ? chosen().duration_s : 0));
    work_.margin =
        work_.clock.to_ticks(std::chrono::seconds(work_.timed() ? chosen().margin_s : 0));
    found.sent = found.received = 0;
    if (!work_.sends && !work_.receives) return;
    execute(loop_, found);
    done_in_row_ += count * chosen().queue_pairs;
  }

  /// Without the warm-up that a latency loop includes.
  [[nodiscard]] message::tally tally_of(const outcome& found) const {
    const auto measured = [&](std::uint64_t count) {
      return count - std::min(count, work_.warmup);
    };
    const auto summary = [&](const timed_windows& part) {
      throughput side = part.windows.summarise(work_.clock);
      if (work_.start != 0 && part.since > work_.start)
        side.start_ns = work_.clock.to_ns(part.since - work_.start);
      return side;
    };
    message::tally counted{measured(found.sent), measured(found.received), {}, {}, {}};
    if (deal().latency()) return counted;
    if (work_.sends) counted.sending = summary(deal().reflects() ? found.receiving : found.sending);
    if (work_.receives) counted.receiving = summary(found.receiving);
    for (const timed_windows& port : found.sending_by_port)
      counted.port_rates.push_back(summary(port).average_per_s());
    return counted;
  }

 protected:
  void execute(loop function, outcome& found) {
    function(work_, found);
    if (found.problem.what != fault::kind::none) {
      look_for_first_cause(work_, found.problem);
      vigil_.check(std::chrono::milliseconds(may_be_an_echo(found.problem) ? 250 : 0));
      const std::uint64_t warmup = work_.own_timer ? 0 : warmup_for(chosen(), work_.size);
      throw diagnose({run_, work_, found, completed_, done_in_row_, warmup * chosen().queue_pairs,
                      stall_limit_});
    }
    completed_ += found.sent;
  }

 private:
  /// Returns the longest wait for a completion that the rate limit can cause.
  std::chrono::seconds pace(std::uint32_t size) {
    const options& given = deal().given;
    if (!given.rate_limit)
      return std::chrono::seconds(given.latency_gap_us.value_or(0) != 0 ? 2 : 0);
    const double lane_rate = given.rate_limit->messages_per_s(size) / chosen().queue_pairs;
    const std::uint32_t burst = burst_for(given, size);
    const auto time_for = [&](double messages) {
      return std::chrono::duration<double>(std::min<double>(messages / lane_rate, 365 * day_s));
    };
    if (work_.sends && deal().paced_by(rate_limiter::software)) {
      work_.rare.burst = burst;
      work_.rare.burst_period =
          work_.clock.to_ticks(std::chrono::ceil<std::chrono::nanoseconds>(time_for(burst))) + 1;
    }
    return std::chrono::ceil<std::chrono::seconds>(
        time_for(static_cast<double>(burst + unsignalled_ + given.post_list.value_or(1))));
  }

  void fill_receive_queues() {
    listed_receives receives(work_);
    const std::uint32_t queues = work_.srq != nullptr ? 1 : chosen().queue_pairs;
    for (std::uint32_t index = 0; index < queues; ++index, ++vigil_.shared().progress) {
      for (std::uint32_t posted = 0; posted < chosen().rx_depth; ++posted)
        check_code(receives.post(self_.lanes[index], index), "post a receive");
    }
    check_code(receives.flush(), "post a receive");
  }

  endpoint& self_;
  vigil& vigil_;
  const result& run_;
  loop loop_;
  job work_;
  std::uint64_t unsignalled_;
  std::chrono::seconds stall_limit_{};
  std::uint64_t completed_ = 0;
  std::uint64_t done_in_row_ = 0;
};

}  // namespace verbench::detail
