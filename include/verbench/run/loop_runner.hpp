#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/recv_poster.hpp>
#include <verbench/kernel/worker_threads.hpp>
#include <verbench/measure/disturbance.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/warmup.hpp>
#include <verbench/setup/endpoint.hpp>

namespace verbench::detail {

/// The part of a job that stays the same for every size. It has all lanes, and the first thread's
/// queues.
inline job job_for(endpoint& self, signals& shared) {
  const agreement& deal = self.deal;
  const settings& chosen = self.chosen;
  job work = job_at(self.berths().front(), {});
  work.lanes = self.lanes;
  work.shared = &shared;
  work.clock = timebase::calibrate();
  work.sends = deal.sends();
  work.receives = deal.receives();
  work.initiates = deal.side == leader(chosen);
  work.lossy = !is_reliable(deal.variant.connection);
  work.own_timer = deal.spoken != dialect::own;
  work.abandons = work.own_timer;
  work.in_bursts = deal.paced_by(rate_limiter::software) && !deal.latency();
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
        berths_(self.berths()),
        unsignalled_(std::max(self.chosen.signal_interval, peer_signal_interval)) {
    aim_at(chosen().sizes.front());
    for (const berth& place : berths_)
      check_code(fill_receive_queues(job_at(place, work_), chosen().rx_depth), "post a receive");
  }

  [[nodiscard]] const agreement& deal() const { return self_.deal; }
  [[nodiscard]] const settings& chosen() const { return self_.chosen; }
  [[nodiscard]] const memory_layout& layout() const { return self_.layout; }
  [[nodiscard]] const result& run() const { return run_; }
  [[nodiscard]] bool discards_data() const { return self_.payload.is_null(); }
  [[nodiscard]] std::chrono::seconds stall_limit() const { return stall_limit_; }
  job& work() { return work_; }
  [[nodiscard]] const job& work() const { return work_; }
  [[nodiscard]] bool has_loop() const { return work_.sends || work_.receives; }

  /// So that a failure is placed rightly after a warm-up that was cut short.
  void note_warmup(std::uint64_t count) { warmup_ = count; }

  void aim_at(std::uint32_t size) {
    work_.size = size;
    done_in_row_ = 0;
    warmup_ = work_.own_timer ? 0 : warmup_for(chosen(), size);
    stolen_ns_ = steal_ns_by_cpu();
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
    work_.margin = work_.timed() ? margin() : 0;
    found.sent = found.received = 0;
    if (!has_loop()) return;
    execute(loop_, found);
    found.handled += found.sent + found.received;
    done_in_row_ += count * chosen().queue_pairs;
  }

  /// Call once for each row.
  message::tally tally_of(const outcome& found) {
    message::tally counted = detail::tally_of(work_, found, deal().latency(), chosen().threads);
    if (deal().reflects()) counted.sending = counted.receiving;
    const std::vector<std::uint64_t> before = std::exchange(stolen_ns_, steal_ns_by_cpu());
    if (counted.disturbed) counted.disturbed->steal_ns = most_stolen_ns(before, stolen_ns_);
    if (only_leader_measures(run_)) counted.latency = latency_of(run_, found, work_.clock);
    return counted;
  }

  // An observer takes the steps of `run_now` itself.

  void run_without_end(readout* for_each_thread) {
    work_.observed = for_each_thread;
    work_.count = endless;
    work_.duration = never / 4;
    work_.margin = 0;
    if (work_.patient) work_.stall_limit = never / 4;
  }

  void run_loop_unchecked(outcome& found) { run_on_threads(loop_, found); }

  void count_cpu_of_threads(std::uint64_t cpu_ns) { self_.crew_cpu_ns += cpu_ns; }

  void throw_if_failed(outcome& found) {
    if (found.problem.what == fault::kind::none) return;
    trace_back(found.problem);
    std::string event;
    try {
      vigil_.check(std::chrono::milliseconds(may_be_an_echo(found.problem) ? 250 : 0));
    } catch (const error& news) {
      if (!names_its_cause(found.problem) || !vigil_.ended_by_queue_event()) throw;
      event = ", and " + news.cause();
    }
    const error why = diagnose({run_, work_, found, completed_, done_in_row_,
                                warmup_ * chosen().queue_pairs, stall_limit_});
    throw error(why.kind(), why.cause() + event, why.remedy());
  }

 protected:
  void execute(loop function, outcome& found) {
    const std::uint64_t cpu_before_ns = found.cpu_ns;
    run_on_threads(function, found);
    if (!chosen().thread_cores.empty()) count_cpu_of_threads(found.cpu_ns - cpu_before_ns);
    throw_if_failed(found);
    completed_ += found.sent;
  }

 private:
  /// Returns the longest wait for a completion that the rate limit can cause.
  std::chrono::seconds pace(std::uint32_t size) {
    const options& given = deal().given;
    if (!given.rate_limit)
      return std::chrono::seconds(given.latency_gap_us.value_or(0) != 0 ? 2 : 0);
    const double lane_rate = given.rate_limit->messages_per_s(size) / chosen().queue_pairs;
    const std::uint32_t burst = deal().latency() ? 1 : burst_for(given, size);
    const auto time_for = [&](double messages) {
      return std::chrono::duration<double>(std::min<double>(messages / lane_rate, 365 * day_s));
    };
    const bool keeps_the_beat = deal().latency() ? work_.initiates : work_.sends;
    burst_period_ =
        work_.clock.to_ticks(std::chrono::ceil<std::chrono::nanoseconds>(time_for(burst))) + 1;
    if (keeps_the_beat && deal().paced_by(rate_limiter::software)) {
      work_.rare.burst = burst;
      work_.rare.burst_period = burst_period_;
    }
    return std::chrono::ceil<std::chrono::seconds>(
        time_for(static_cast<double>(burst + unsignalled_ + given.post_list.value_or(1))));
  }

  /// Under a rate limit the margins shrink until whole periods lie between them. Any such stretch
  /// holds its share of the bursts, whereas part of a period would hold all of one or none.
  [[nodiscard]] ticks margin() const {
    const ticks asked = work_.clock.to_ticks(std::chrono::seconds(chosen().margin_s));
    if (!work_.in_bursts) return asked;
    const ticks window = round_up(work_.duration - (2 * asked), burst_period_);
    return (work_.duration - std::min(window, work_.duration)) / 2;
  }

  void run_on_threads(loop function, outcome& found) {
    if (chosen().thread_cores.empty()) return function(work_, found);
    crew(work_, berths_).run(function, found);
  }

  /// Looks in the queues of the thread that failed, which number its lanes from 0.
  void trace_back(fault& problem) const {
    const std::uint32_t share = chosen().queue_pairs_per_thread();
    const std::uint32_t thread = std::min(problem.lane / share, chosen().threads - 1);
    problem.lane -= thread * share;
    look_for_first_cause(job_at(berths_[thread], work_), problem);
    problem.lane += thread * share;
  }

  endpoint& self_;
  vigil& vigil_;
  const result& run_;
  loop loop_;
  job work_;
  std::vector<berth> berths_;
  std::uint64_t unsignalled_;
  std::chrono::seconds stall_limit_{};
  ticks burst_period_ = 0;
  std::vector<std::uint64_t> stolen_ns_;
  std::uint64_t warmup_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t done_in_row_ = 0;
};

}  // namespace verbench::detail
