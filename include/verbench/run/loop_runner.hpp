#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/queue_control.hpp>
#include <verbench/kernel/worker_threads.hpp>
#include <verbench/measure/disturbance.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/run/mix_row.hpp>
#include <verbench/run/request_rings.hpp>
#include <verbench/run/warmup.hpp>
#include <verbench/setup/endpoint.hpp>

namespace verbench::detail {

/// The loop arguments that are the same for every size. They hold all QPs, and the first thread's
/// CQs.
inline loop_args loop_args_for(endpoint& self, loop_flags& shared) {
  const run_plan& plan = self.plan;
  const settings& settings = self.settings;
  loop_args args = for_thread(self.thread_shares().front(), {});
  args.qps = self.qps;
  args.direct = settings.direct_posting;
  args.shared = &shared;
  args.clock = timebase::calibrate();
  args.sends = plan.sends();
  args.receives = plan.receives();
  args.initiates = plan.side == leader(settings);
  args.lossy = !is_reliable(plan.variant.connection);
  args.ends_by_local_clock = plan.protocol != wire_protocol::native;
  args.skips_drain = args.ends_by_local_clock;
  args.in_bursts = plan.paced_by(rate_limiter::software) && !plan.latency();
  args.needs_every_address =
      settings.data_validation || plan.variant.is_raw() || settings.uses_rings();
  args.reply_every = settings.reply_every.value_or(0);
  args.features.burst = settings.burst_size.value_or(0);
  args.depth = settings.tx_depth;
  args.post_list = settings.post_list;
  args.signal_interval = settings.signal_interval;
  args.inline_size = settings.inline_size;
  args.poll_batch = or_default(plan.opts.poll_batch, 0);
  args.receive_depth = settings.rx_depth;
  args.receive_length = self.layout.receive_bytes;
  args.receive_headroom = args.receives && plan.transport().datagram() ? grh_bytes : 0;
  args.receive_addresses = self.layout.receive_ring;
  args.second_buffer_offset = static_cast<std::uint32_t>(self.layout.second_buffer_offset);
  args.features.receive_list = args.receives ? settings.receive_list : 1;
  if (settings.unsolicited_writes) args.features.receives_to_post = 0;
  args.features.polls_through_nic = self.qps.front().last_bytes != nullptr;
  args.features.keeps_samples = plan.opts.keep_samples;
  if (plan.opts.time_each_port && args.sends) args.features.qps_per_port = settings.queue_pairs / 2;

  // Between two verbench peers only the leader pauses. perftest pauses on both sides.
  const ticks gap =
      args.clock.to_ticks(std::chrono::microseconds(plan.opts.latency_gap_us.value_or(0)));
  if (args.initiates || args.ends_by_local_clock) args.features.gap = gap;
  if (!args.initiates || (args.ends_by_local_clock && is_ping_pong(plan.variant)))
    args.features.peer_gap = gap;
  return args;
}

inline request_rings::memory_map memory_map_of(const endpoint& self) {
  const qp_context& any = self.qps.front();
  const auto keyed = [&](const std::byte* first, bool is_used) {
    return keyed_memory{address_of(first), self.region_keys(first, is_used, false),
                        self.region_keys(first, is_used, true)};
  };
  return {keyed(any.send_buffer, self.plan.sends()),
          keyed(any.target_buffer, self.plan.is_target()),
          {any.remote.address, {}, self.remote_rkeys}};
}

/// Runs a variant's loop on a connected endpoint, and turns its errors into messages. The caller
/// keeps it in step with the peer.
class loop_runner {
 public:
  /// Posts the receives.
  loop_runner(endpoint& self, peer_monitor& peer, const result& run, loop timed_loop,
              std::uint32_t peer_signal_interval)
      : self_(self),
        monitor_(peer),
        run_(run),
        loop_(timed_loop),
        args_(loop_args_for(self, peer.shared())),
        shares_(self.thread_shares()),
        unsignalled_(std::max(self.settings.signal_interval, peer_signal_interval)) {
    if (args_.direct) self.direct.emplace(shares_);
    if (settings().uses_rings()) {
      rings_.emplace(plan().variant, plan().side, settings(), self.qps, memory_map_of(self));
      args_.requests = &rings_->args();
      args_.receive_addresses = rings_->receive_indices();
    }
    set_size(settings().sizes.front());
    for (thread_share place : shares_) {
      if (settings().probe_queue_pairs != 0) place.qps = place.qps.first(place.qps.size() - 1);
      check_code(fill_receive_queues(for_thread(place, args_), settings().rx_depth),
                 "post a receive");
    }
  }

  [[nodiscard]] const run_plan& plan() const { return self_.plan; }
  [[nodiscard]] const verbench::settings& settings() const { return self_.settings; }
  [[nodiscard]] const buffer_layout& layout() const { return self_.layout; }
  [[nodiscard]] const result& run() const { return run_; }
  [[nodiscard]] const buffer& memory() const { return self_.payload.memory(); }
  [[nodiscard]] std::chrono::seconds stall_limit() const { return stall_limit_; }
  loop_args& args() { return args_; }
  [[nodiscard]] const loop_args& args() const { return args_; }
  /// Only if `settings().uses_rings()`.
  request_rings& rings() { return rings_.value(); }
  [[nodiscard]] bool has_loop() const { return args_.sends || args_.receives; }

  /// Lets an error name the right iteration after a warm-up that was cut short.
  void note_warmup(std::uint64_t count) { warmup_ = count; }

  void set_size(std::uint32_t size) {
    const bool is_new = std::exchange(args_.size, size) != size;
    if (rings_ && is_new) monitor_.while_reporting([&] { rings_->set_size(size); });
    done_in_row_ = 0;
    warmup_ = args_.ends_by_local_clock ? 0 : warmup_for(settings(), size);
    stolen_ns_ = steal_ns_by_cpu();
    const auto ring_of = [&](std::uint32_t bytes) {
      return address_ring::of(bytes, settings().cycle_bytes, settings().cache_line_bytes);
    };
    if (!plan().latency() && !rings_) args_.addresses = ring_of(size);
    if (!rings_ && layout().receive_ring.span == 0 && is_send(plan().variant.verb)) {
      // A datagram's GRH lands just before it, and must not overlap the previous slot's message.
      if (!plan().latency()) args_.receive_addresses = ring_of(size + args_.receive_headroom);
      for (qp_context& each : self_.qps) each.next_receive = {};
    }
    const std::chrono::seconds pause = pace(size);
    self_.settings.lock_free_polling = polls_without_locks();
    for (const request_class& each : classes_with_probe(settings()))
      size = std::max(size, each.size);
    stall_limit_ =
        pause + stall_limit_for(plan().opts, unsignalled_ * settings().queue_pairs * size);
    // A mix may go on for long without a message for its receiver, whose peer has the deadline.
    const bool may_idle = plan().variant.is_mix() && !args_.sends;
    args_.stall_limit = may_idle ? never / 4 : args_.clock.to_ticks(stall_limit_);
    // If the peer sends no count, only silence shows that it has finished.
    args_.quiet_limit = args_.clock.to_ticks(
        args_.ends_by_local_clock ? pause + std::chrono::seconds(1) : late_message_wait);
    monitor_.set_limits(stall_limit_for(plan().opts, 0), stall_limit_);
  }

  /// Sets the load of a mix's measured loops, in requests per second, or 0 for a closed loop.
  void set_load(double per_s) { load_per_s_ = per_s; }
  /// Whether a mix's probe, if it has one, runs beside its measured loops.
  void set_probing(bool probes) { probes_ = probes; }
  [[nodiscard]] double load_per_s() const { return load_per_s_; }

  /// Moves `count` messages on each QP. Adds the samples and windows to those in `found`.
  void run_now(std::uint64_t count, loop_result& found) {
    args_.count = count;
    args_.duration =
        args_.clock.to_ticks(std::chrono::seconds(args_.timed() ? settings().duration_s : 0));
    args_.margin = args_.timed() ? margin() : 0;
    found.sent = found.received = found.without_receive = 0;
    found.load.has_ended = false;
    if (rings_) prepare_rings(count);
    if (!has_loop()) return;
    execute(loop_, found);
    found.handled += found.sent + found.received;
    done_in_row_ += count * settings().loaded_queue_pairs();
  }

  /// Call once for each row.
  message::counts counts_of(const loop_result& found) {
    message::counts counted = detail::counts_of(args_, found, plan().latency());
    if (plan().forwards()) counted.sending = counted.receiving;
    const std::vector<std::uint64_t> before = std::exchange(stolen_ns_, steal_ns_by_cpu());
    if (counted.disturbed) counted.disturbed->steal_ns = most_stolen_ns(before, stolen_ns_);
    if (only_leader_measures(run_)) counted.latency = latency_of(run_, found, args_.clock);
    return counted;
  }

  // `observer` uses the functions below in place of `run_now`.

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
    find_first_error(found.problem);
    std::string event;
    try {
      monitor_.check(std::chrono::milliseconds(may_be_caused_by_peer(found.problem) ? 250 : 0));
    } catch (const error& event_error) {
      if (!names_its_cause(found.problem) || !monitor_.ended_by_queue_event()) throw;
      event = ", and " + event_error.cause();
    }
    const error why = diagnose({run_, args_, found, completed_, done_in_row_,
                                warmup_ * settings().loaded_queue_pairs(), stall_limit_});
    throw error(why.kind(), why.cause() + event, why.remedy());
  }

 protected:
  /// What the loops of a mix post. Untimed requests go as fast as they can, with no probe.
  enum class mix_traffic : std::uint8_t { untimed, measured, only_probes };
  void set_traffic(mix_traffic traffic) { traffic_ = traffic; }

  void execute(loop function, loop_result& found) {
    const std::uint64_t cpu_before_ns = found.cpu_ns;
    run_on_threads(function, found);
    if (!settings().thread_cores.empty()) count_cpu_of_threads(found.cpu_ns - cpu_before_ns);
    throw_if_failed(found);
    completed_ += found.sent;
  }

 private:
  void prepare_rings(std::uint64_t count) {
    rings().begin_loop(count + args_.warmup);
    request_args& requests = rings().args();
    if (!requests.is_mix || !args_.sends) return;
    requests.only_probes = traffic_ == mix_traffic::only_probes;
    requests.probe_gap = 0;
    if (probes_ && traffic_ != mix_traffic::untimed)
      offer_probes(requests, args_.clock, settings());
    offer_load(requests, args_.clock, traffic_ == mix_traffic::measured ? load_per_s_ : 0);
    if (requests.only_probes) args_.duration = args_.clock.to_ticks(idle_probe_time);
    args_.duration = offer_for(requests, args_.duration);
  }

  /// mlx5 locks even a single-threaded CQ in ibv_poll_cq. Direct posting avoids that call. So do a
  /// lean latency loop and --nic_timestamps, which poll with ibv_start_poll.
  [[nodiscard]] bool polls_without_locks() const {
    if (!has_loop()) return false;
    if (settings().direct_posting) return true;
    if (settings().nic_timestamps) return settings().single_threaded_cqs;
    const bool always_srq = plan().transport().srq == srq_use::always;
    return plan().latency() && settings().extended_posting && settings().single_threaded_cqs &&
           !settings().data_validation && !rings_ &&
           !needs_features(args_, test_kind::latency, always_srq);
  }

  /// Returns the longest wait for a completion that the rate limit can cause.
  std::chrono::seconds pace(std::uint32_t size) {
    const options& opts = plan().opts;
    // A longer gap than 30 times the mean has a chance of 1 in 10^13.
    if (plan().variant.is_mix() && (opts.load_per_s || opts.probe))
      return (opts.probe ? 2 * idle_probe_time : std::chrono::seconds(0)) +
             std::chrono::seconds(opts.load_per_s ? 30 / *opts.load_per_s : 0);
    if (!opts.rate_limit) return std::chrono::seconds(opts.latency_gap_us.value_or(0) != 0 ? 2 : 0);
    // A latency loop has one schedule for all its QPs.
    const double qp_rate = opts.rate_limit->messages_per_s(size) /
                           (plan().latency() ? settings().threads : settings().queue_pairs);
    const std::uint32_t burst =
        settings().burst_size.value_or(plan().latency() ? 1 : burst_for(opts, size));
    const auto time_for = [&](double messages) {
      return std::chrono::duration<double>(std::min<double>(messages / qp_rate, 365 * day_s));
    };
    const bool is_pacer = plan().latency() ? args_.initiates : args_.sends;
    burst_period_ =
        args_.clock.to_ticks(std::chrono::ceil<std::chrono::nanoseconds>(time_for(burst))) + 1;
    if (is_pacer && plan().paced_by(rate_limiter::software)) {
      args_.features.burst = burst;
      args_.features.burst_period = burst_period_;
    }
    return std::chrono::ceil<std::chrono::seconds>(
        time_for(static_cast<double>(burst + unsignalled_ + opts.post_list.value_or(1))));
  }

  /// Under a rate limit, shrinks the margins until the window is a whole number of burst periods.
  /// Part of a period would hold either a whole burst or none, and so give a wrong rate.
  [[nodiscard]] ticks margin() const {
    const ticks asked = args_.clock.to_ticks(std::chrono::seconds(settings().margin_s));
    if (!args_.in_bursts) return asked;
    const ticks window = round_up(args_.duration - (2 * asked), burst_period_);
    return (args_.duration - std::min(window, args_.duration)) / 2;
  }

  void run_on_threads(loop function, loop_result& found) {
    if (settings().thread_cores.empty()) return function(args_, found);
    worker_pool(args_, shares_).run(function, found);
  }

  /// Polls the failed thread's CQs for the first error. A thread numbers its QPs from 0.
  void find_first_error(loop_error& problem) const {
    const std::uint32_t share = settings().queue_pairs_per_thread();
    const std::uint32_t thread = std::min(problem.qp_index / share, settings().threads - 1);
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
  std::optional<request_rings> rings_;
  mix_traffic traffic_ = mix_traffic::untimed;
  double load_per_s_ = 0;
  bool probes_ = true;
};

}  // namespace verbench::detail
