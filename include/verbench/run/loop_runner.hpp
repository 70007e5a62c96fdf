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
inline loop_args loop_args_for(endpoint& self, loop_flags& shared) {
  const run_plan& plan = self.plan;
  const settings& chosen = self.chosen;
  loop_args args = for_thread(self.thread_shares().front(), {});
  args.qps = self.qps;
  args.shared = &shared;
  args.clock = timebase::calibrate();
  args.sends = plan.sends();
  args.receives = plan.receives();
  args.initiates = plan.side == leader(chosen);
  args.lossy = !is_reliable(plan.variant.connection);
  args.ends_by_local_clock = plan.protocol != wire_protocol::native;
  args.skips_drain = args.ends_by_local_clock;
  args.in_bursts = plan.paced_by(rate_limiter::software) && !plan.latency();
  args.depth = chosen.tx_depth;
  args.post_list = chosen.post_list;
  args.signal_interval = chosen.signal_interval;
  args.inline_size = chosen.inline_size;
  args.poll_batch = or_default(plan.opts.poll_batch, 0);
  args.receive_depth = chosen.rx_depth;
  args.receive_length = self.layout.receive_bytes;
  args.receive_headroom = self.layout.headroom != 0 ? grh_bytes : 0;
  args.receive_addresses = self.layout.receive_ring;
  args.second_buffer_offset = static_cast<std::uint32_t>(self.layout.second_buffer_offset);
  args.features.receive_list = args.receives ? chosen.receive_list : 1;
  args.features.keeps_samples = plan.opts.keep_samples;
  if (plan.opts.time_each_port && args.sends) args.features.qps_per_port = chosen.queue_pairs / 2;

  // Between two of ours, only the leader pauses. perftest pauses on both sides.
  const ticks gap =
      args.clock.to_ticks(std::chrono::microseconds(plan.opts.latency_gap_us.value_or(0)));
  if (args.initiates || args.ends_by_local_clock) args.features.gap = gap;
  if (!args.initiates || (args.ends_by_local_clock && is_ping_pong(plan.variant)))
    args.features.peer_gap = gap;
  return args;
}

/// Runs a variant's loop on a connected endpoint, and explains it if it fails. Keeping in step with
/// the peer is the dialect's job.
class loop_runner {
 public:
  /// Receives are posted on return.
  loop_runner(endpoint& self, peer_monitor& peer, const result& run, loop timed_loop,
              std::uint32_t peer_signal_interval)
      : self_(self),
        monitor_(peer),
        run_(run),
        loop_(timed_loop),
        args_(loop_args_for(self, peer.shared())),
        shares_(self.thread_shares()),
        unsignalled_(std::max(self.chosen.signal_interval, peer_signal_interval)) {
    set_size(chosen().sizes.front());
    for (const thread_share& place : shares_)
      check_code(fill_receive_queues(for_thread(place, args_), chosen().rx_depth),
                 "post a receive");
  }

  [[nodiscard]] const run_plan& plan() const { return self_.plan; }
  [[nodiscard]] const settings& chosen() const { return self_.chosen; }
  [[nodiscard]] const buffer_layout& layout() const { return self_.layout; }
  [[nodiscard]] const result& run() const { return run_; }
  [[nodiscard]] bool discards_data() const { return self_.payload.is_null(); }
  [[nodiscard]] std::chrono::seconds stall_limit() const { return stall_limit_; }
  loop_args& args() { return args_; }
  [[nodiscard]] const loop_args& args() const { return args_; }
  [[nodiscard]] bool has_loop() const { return args_.sends || args_.receives; }

  /// So that a failure is placed rightly after a warm-up that was cut short.
  void note_warmup(std::uint64_t count) { warmup_ = count; }

  void set_size(std::uint32_t size) {
    args_.size = size;
    done_in_row_ = 0;
    warmup_ = args_.ends_by_local_clock ? 0 : warmup_for(chosen(), size);
    stolen_ns_ = steal_ns_by_cpu();
    if (!plan().latency())
      args_.addresses = address_ring::of(size, chosen().cycle_bytes, chosen().cache_line_bytes);
    if (layout().receive_ring.span == 0 && is_send(plan().variant.verb)) {
      args_.receive_addresses = args_.addresses;
      for (qp_context& each : self_.qps) each.next_receive = {};
    }
    const std::chrono::seconds pause = pace(size);
    stall_limit_ = pause + stall_limit_for(plan().opts, unsignalled_ * chosen().queue_pairs * size);
    args_.stall_limit = args_.clock.to_ticks(stall_limit_);
    // Silence is all that tells of the end where the peer does not.
    args_.quiet_limit = args_.clock.to_ticks(
        args_.ends_by_local_clock ? pause + std::chrono::seconds(1) : straggler_wait);
    monitor_.set_limits(stall_limit_for(plan().opts, 0), stall_limit_);
  }

  /// Moves `count` messages on each lane. Samples and windows are added to those that `found`
  /// holds.
  void run_now(std::uint64_t count, loop_result& found) {
    args_.count = count;
    args_.duration =
        args_.clock.to_ticks(std::chrono::seconds(args_.timed() ? chosen().duration_s : 0));
    args_.margin = args_.timed() ? margin() : 0;
    found.sent = found.received = 0;
    if (!has_loop()) return;
    execute(loop_, found);
    found.handled += found.sent + found.received;
    done_in_row_ += count * chosen().queue_pairs;
  }

  /// Call once for each row.
  message::counts counts_of(const loop_result& found) {
    message::counts counted = detail::counts_of(args_, found, plan().latency(), chosen().threads);
    if (plan().forwards()) counted.sending = counted.receiving;
    const std::vector<std::uint64_t> before = std::exchange(stolen_ns_, steal_ns_by_cpu());
    if (counted.disturbed) counted.disturbed->steal_ns = most_stolen_ns(before, stolen_ns_);
    if (only_leader_measures(run_)) counted.latency = latency_of(run_, found, args_.clock);
    return counted;
  }

  // An observer takes the steps of `run_now` itself.

  void run_without_end(readout* for_each_thread) {
    args_.observed = for_each_thread;
    args_.count = endless;
    args_.duration = never / 4;
    args_.margin = 0;
    if (args_.no_start_timeout) args_.stall_limit = never / 4;
  }

  void run_loop_unchecked(loop_result& found) { run_on_threads(loop_, found); }

  void count_cpu_of_threads(std::uint64_t cpu_ns) { self_.worker_cpu_ns += cpu_ns; }

  void throw_if_failed(loop_result& found) {
    if (found.problem.what == loop_error::kind::none) return;
    trace_back(found.problem);
    std::string event;
    try {
      monitor_.check(std::chrono::milliseconds(may_be_caused_by_peer(found.problem) ? 250 : 0));
    } catch (const error& news) {
      if (!names_its_cause(found.problem) || !monitor_.ended_by_queue_event()) throw;
      event = ", and " + news.cause();
    }
    const error why = diagnose({run_, args_, found, completed_, done_in_row_,
                                warmup_ * chosen().queue_pairs, stall_limit_});
    throw error(why.kind(), why.cause() + event, why.remedy());
  }

 protected:
  void execute(loop function, loop_result& found) {
    const std::uint64_t cpu_before_ns = found.cpu_ns;
    run_on_threads(function, found);
    if (!chosen().thread_cores.empty()) count_cpu_of_threads(found.cpu_ns - cpu_before_ns);
    throw_if_failed(found);
    completed_ += found.sent;
  }

 private:
  /// Returns the longest wait for a completion that the rate limit can cause.
  std::chrono::seconds pace(std::uint32_t size) {
    const options& opts = plan().opts;
    if (!opts.rate_limit) return std::chrono::seconds(opts.latency_gap_us.value_or(0) != 0 ? 2 : 0);
    const double qp_rate = opts.rate_limit->messages_per_s(size) / chosen().queue_pairs;
    const std::uint32_t burst = plan().latency() ? 1 : burst_for(opts, size);
    const auto time_for = [&](double messages) {
      return std::chrono::duration<double>(std::min<double>(messages / qp_rate, 365 * day_s));
    };
    const bool keeps_the_beat = plan().latency() ? args_.initiates : args_.sends;
    burst_period_ =
        args_.clock.to_ticks(std::chrono::ceil<std::chrono::nanoseconds>(time_for(burst))) + 1;
    if (keeps_the_beat && plan().paced_by(rate_limiter::software)) {
      args_.features.burst = burst;
      args_.features.burst_period = burst_period_;
    }
    return std::chrono::ceil<std::chrono::seconds>(
        time_for(static_cast<double>(burst + unsignalled_ + opts.post_list.value_or(1))));
  }

  /// Under a rate limit the margins shrink until whole periods lie between them. Any such stretch
  /// holds its share of the bursts, whereas part of a period would hold all of one or none.
  [[nodiscard]] ticks margin() const {
    const ticks asked = args_.clock.to_ticks(std::chrono::seconds(chosen().margin_s));
    if (!args_.in_bursts) return asked;
    const ticks window = round_up(args_.duration - (2 * asked), burst_period_);
    return (args_.duration - std::min(window, args_.duration)) / 2;
  }

  void run_on_threads(loop function, loop_result& found) {
    if (chosen().thread_cores.empty()) return function(args_, found);
    worker_pool(args_, shares_).run(function, found);
  }

  /// Looks in the queues of the thread that failed, which number its lanes from 0.
  void trace_back(loop_error& problem) const {
    const std::uint32_t share = chosen().queue_pairs_per_thread();
    const std::uint32_t thread = std::min(problem.qp_index / share, chosen().threads - 1);
    problem.qp_index -= thread * share;
    look_for_first_cause(for_thread(shares_[thread], args_), problem);
    problem.qp_index += thread * share;
  }

  endpoint& self_;
  peer_monitor& monitor_;
  const result& run_;
  loop loop_;
  loop_args args_;
  std::vector<thread_share> shares_;
  std::uint64_t unsignalled_;
  std::chrono::seconds stall_limit_{};
  ticks burst_period_ = 0;
  std::vector<std::uint64_t> stolen_ns_;
  std::uint64_t warmup_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t done_in_row_ = 0;
};

}  // namespace verbench::detail
