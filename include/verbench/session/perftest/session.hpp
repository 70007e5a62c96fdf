#pragma once
// A whole run in the protocol of stock perftest, in which each test has its own order of steps.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <verbench/kernel/features/credits.hpp>
#include <verbench/run/measure_continuous.hpp>
#include <verbench/run/measure_local.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/run/warmup.hpp>
#include <verbench/session/perftest/qp_exchange.hpp>
#include <verbench/session/run_context.hpp>

namespace verbench::detail::perftest {

/// Measures rows in step with perftest, which counts every completion on its side.
class row_sequencer {
 public:
  row_sequencer(loop_runner& runner, qp_exchange& addresses, connection& peer,
                const peer_config& config, const device_side* device)
      : runner_(runner),
        device_(device),
        addresses_(addresses),
        peer_(peer),
        plan_(runner.plan()),
        settings_(runner.settings()),
        bytes_per_unit_(config.gigabits ? 1e9 / 8 : 1 << 20),
        peer_counts_(consumes_recv(plan_.variant.verb)),
        sweeps_(settings_.sizes.size() > 1) {
    loop_args& args = runner.args();
    if (plan_.latency() && is_write(plan_.variant.verb)) args.initiates = !args.initiates;
    // iWARP's connecting side must transmit first.
    args.waits_for_first_recv =
        settings_.credits && settings_.bidirectional && plan_.side == role::server;
    if (settings_.credits) use_credits(args);
    if (settings_.credits && settings_.bidirectional && plan_.side == role::client)
      send_first_credits(args);
    if (plan_.opts.warm_whole_queue && (peer_counts_ || is_ping_pong(plan_.variant)))
      notify(plan_.opts,
             "`warm_whole_queue` has no effect here: the perftest peer would count those messages");
    if (settings_.endless && settings_.bidirectional && !peer_counts_)
      notify(plan_.opts,
             "with `endless` the peer tells nothing, so rows show this direction alone");
  }

  std::optional<row> measure(std::uint32_t size) {
    if (endless_rows_) return endless_rows_->next(size);
    const bool last = size == settings_.sizes.back();
    const bool passive = !plan_.sends() && !plan_.receives();
    if (passive && settings_.endless) {
      for (;; check_arrivals()) peer_.check(std::chrono::seconds(settings_.duration_s));
    }
    if (passive && (!last || plan_.latency())) return std::nullopt;

    runner_.set_size(size);
    peer_.set_limits(stall_limit_for(plan_.opts, 0), runner_.stall_limit() + time_to_find_peak());
    payload(runner_).fill_sources();
    if (peer_counts_ || (settings_.bidirectional && !settings_.endless)) addresses_.barrier();
    if (settings_.credits) restart_credits();
    const std::uint64_t warmup = passive ? 0 : warm_up(size);
    if (settings_.endless)
      return endless_rows_.emplace(runner_, peer_, nullptr, nullptr).next(size);
    return measure_local_only(runner_, size, warmup,
                              [&](const message::counts& mine, side_counts& theirs) {
                                if (!plan_.latency()) finish_row(last, mine, theirs);
                              });
  }

  void close() {
    // perftest's write ping-pong ends without a barrier.
    if (!plan_.latency() || !is_write(plan_.variant.verb))
      addresses_.barrier(!plan_.sends() && !plan_.receives());
    if (plan_.latency() && !plan_.sends()) check_arrivals();  // This side has had no row.
    // Over rdma_cm each side may be waiting for the other to disconnect.
    peer_.await_close(std::chrono::milliseconds(peer_.link().name() == "tcp" ? 1000 : 0));
  }

 private:
  void check_arrivals() const {
    if (device_ != nullptr) device_->check_arrivals(runner_.args().size);
  }

  /// After a row of up to 20,000 iterations, perftest searches for the peak in quadratic time:
  /// about 2 ns for each pair of a post and a completion. This allows five times that.
  [[nodiscard]] std::chrono::seconds time_to_find_peak() const {
    if (plan_.latency() || settings_.iterations > 20000) return {};
    const std::uint64_t messages = settings_.iterations * settings_.queue_pairs;
    return std::chrono::seconds(messages * messages / 200'000'000);
  }

  /// Warms up only if the peer cannot see the messages. With -b, a warm-up would also keep the two
  /// directions from overlapping.
  std::uint64_t warm_up(std::uint32_t size) {
    if (peer_counts_ || is_ping_pong(plan_.variant)) return 0;
    if (settings_.bidirectional && !plan_.opts.warm_whole_queue) return 0;
    warmup_steps steps(settings_, size);
    std::uint64_t done = 0;
    runner_.args().warmup = 0;
    for (message::warmup_step step; !step.last; done += step.count) {
      step = steps.next();
      if (step.last && plan_.latency()) {
        runner_.args().warmup = step.count;
      } else if (step.count != 0) {
        loop_result unmeasured;
        runner_.run_now(step.count, unmeasured);
      }
    }
    return done;
  }

  void finish_row(bool last, const message::counts& mine, side_counts& theirs) {
    const bool both = settings_.bidirectional;
    const bool swaps = peer_counts_ ? both && settings_.duration_s == 0 : both || last;
    const bool meets = peer_counts_ || both ? sweeps_ : last;
    // The peer's one-sided traffic causes no completions here, so no timeout applies to it.
    const bool no_deadline = !peer_counts_ && plan_.is_target();
    const bool results_first = is_send(plan_.variant.verb);
    if (meets && !results_first) addresses_.barrier(no_deadline);
    if (swaps) swap_results(mine, theirs, no_deadline);
    if (meets && results_first) addresses_.barrier();
  }

  void swap_results(const message::counts& mine, side_counts& theirs, bool no_deadline) {
    const auto swap_with_peer = [&](std::uint64_t value) {
      wire::bytes out;
      put_big_endian(out, 8, value);
      return big_endian<std::uint64_t>(peer_.swap_with_peer(out, "its results", no_deadline));
    };
    const auto swap_double = [&](double value) {
      const auto answer =
          std::bit_cast<double>(swap_with_peer(std::bit_cast<std::uint64_t>(value)));
      return std::isfinite(answer) ? std::max(answer, 0.0) : 0;
    };
    const std::uint32_t size = runner_.args().size;
    const auto in_units = [&](double per_s) { return per_s * size / bytes_per_unit_; };
    const throughput own = mine.sending.value_or(throughput{});
    const std::uint64_t their_size = swap_with_peer(size);
    const std::uint64_t messages = swap_with_peer(own.messages);
    const double peak = swap_double(in_units(own.peak_per_s));
    const double average = swap_double(in_units(own.average_per_s()));
    const double per_s = swap_double(own.average_per_s() / 1e6) * 1e6;
    for (std::size_t port = 0; plan_.opts.time_each_port && port < 2; ++port) {
      const double own_rate = port < mine.port_rates.size() ? mine.port_rates[port] : 0;
      swap_double(in_units(own_rate));
      theirs.counted.port_rates.push_back(swap_double(own_rate / 1e6) * 1e6);
    }
    if (!plan_.is_target()) return;  // A passive server's values mean nothing.

    if (their_size != size) {
      throw_usage(fmt::format("the perftest peer ran {}-byte messages, and this side expected {}",
                              their_size, size),
                  "give both sides the same `size`");
    }
    // The peer's bandwidths are in its own unit, so only their ratio is used. Its peak may be 0.
    const double duration_ns = per_s > 0 ? static_cast<double>(messages) * 1e9 / per_s : 0;
    theirs.counted.sent = messages;
    theirs.counted.sending = {0,
                              static_cast<std::uint64_t>(std::min(duration_ns, 1e18)),
                              messages,
                              average > 0 ? per_s * std::max(peak / average, 1.0) : 0,
                              {}};
  }

  /// Assumes that the peer has our receive depth, since both command lines must agree.
  void use_credits(loop_args& args) const {
    const std::uint32_t asked = or_default(plan_.opts.rx_depth, 512);
    const std::uint32_t depth = capped_by_count(asked + (asked % 2), settings_);
    if (args.sends) args.features.credit_window = std::max(depth - 1, 1U);
    if (!args.receives) return;
    args.features.credit_step = std::max(depth / 3, 1U);
    // A credit that the peer no longer needs could arrive after it has begun the next size.
    if (settings_.iterations != 0)
      args.features.last_credit = settings_.iterations + settings_.post_list + 1 - depth;
  }

  /// perftest's server sends on every QP once it has received on one, so write a credit of 0 to
  /// each.
  static void send_first_credits(const loop_args& args) {
    for (std::uint32_t index = 0; index < args.qps.size(); ++index)
      check_code(announce_credit(args, index), "write a credit");
  }

  void restart_credits() {
    for (const qp_context& each : runner_.args().qps)
      *each.credit = {.announcing = each.credit->announcing};
  }

  loop_runner& runner_;
  const device_side* device_;  ///< Null on host memory.
  qp_exchange& addresses_;
  connection& peer_;
  const run_plan& plan_;
  const settings& settings_;
  double bytes_per_unit_;
  bool peer_counts_;
  bool sweeps_;
  std::optional<continuous_rows> endless_rows_;
};

inline void check_perftest_support(const run_context& context) {
  const options& opts = context.opts;
  const auto lacks = [](bool asked, std::string_view what) {
    if (asked)
      throw_usage(fmt::format("{} needs verbench on both sides", what),
                  "the peer is stock perftest");
  };
  lacks(!opts.sizes.empty(), "a list in `sizes`");
  if (const auto* option = unsupported_option(&protocol_set::perftest, opts))
    lacks(true, option->quoted_name());
  lacks(opts.rate_limit && is_ping_pong(context.variant.id), "`rate_limit` in a ping-pong");
  lacks(context.variant.id.is_mix(), "a mix");
  lacks(context.variant.id.test == test_kind::latency && opts.queue_pairs > 1U,
        "`queue_pairs` above 1 in a latency test");
  lacks(opts.all_sizes && opts.duration_s, "`all_sizes` with `duration_s`");
  lacks(opts.reversed && context.variant.id.rdma_cm, "`reversed` with `exchange::rdma_cm`");
  lacks(context.variant.id.test == test_kind::latency && opts.endless,
        "a latency test with `endless`");
}

/// Two ends that differ in out-of-order placement may fail in any way, once data flows.
inline void advise_on_placement(const run_context& context, const error& problem) {
  if (problem.kind() != failure::run_failed || context.opts.stop.stop_requested() ||
      !context.run.rows.empty())
    return;
  notify(context.opts,
         fmt::format("perftest {} places data out of order if its NIC can, and this side {}; if "
                     "the two differ, give both sides `in_order_placement`, which is --no_ddp in "
                     "perftest 6.24 to 6.26",
                     context.run.peer.perftest_version,
                     context.run.settings.out_of_order ? "does too" : "does not"));
}

/// Call this after the peer's hello has been read. A client has sent its own hello by then.
inline void run_session(run_context& context, std::unique_ptr<channel> link,
                        const peer_config& config) {
  connection peer(std::move(link), context.run.side, context.opts.stop);
  context.run.exchange = peer.link().name();
  context.run.peer.perftest_version = config.version ? to_text(*config.version) : "unknown";
  const bool over_rdma_cm = context.run.exchange == "rdma_cm";
  bool placement_is_assumed = false;
  const auto run = [&] {
    if (config.version && context.run.side == role::server) peer.write(hello_bytes());
    if (config.version.value_or(oldest_version) < oldest_version)
      throw_failure(fmt::format("the peer is perftest {}", context.run.peer.perftest_version),
                    "use 5.70 or later");
    check_perftest_support(context);
    context.allow_for_set_up(peer);
    // perftest sends nothing while its own GPU starts, and both sides usually have the same flags.
    if (memory_of(context.opts).is_gpu())
      peer.set_limits(stall_limit_for(context.opts, 0), gpu_start_limit(context.opts));
    context.prepare_memory(peer);
    // Without rdma_cm, perftest uses its first port and best GID, whatever the control route
    // is.
    run_plan plan = context.plan_for_identical_peer(
        wire_protocol::perftest,
        context.variant.id.rdma_cm ? peer.link().local_address() : std::nullopt);
    if (plan.by_rdma_cm() && !context.variant.id.rdma_cm)
      throw_usage(plan.device.device_name() + " is iWARP, on which perftest needs -R",
                  "give it to both sides");
    if (config.version) agree_on_cycle(peer, plan.route);
    agree_on_mtu(peer, plan);
    assume_placement(config, plan);
    endpoint& self = context.set_up(plan, peer);
    if (config.version == version_that_negotiates)
      negotiate(peer, self, describe_test(self, config, over_rdma_cm));

    qp_exchange addresses(self, peer, config, over_rdma_cm);
    context.describe_run(self, addresses.mine, addresses.theirs);
    placement_is_assumed = may_place_out_of_order(config, plan);
    loop_runner loops(self, peer, context.run, context.variant.run, self.settings.signal_interval);
    addresses.confirm();
    context.run.peer_address = addresses.theirs;
    row_sequencer steps(loops, addresses, peer, config, context.device());
    context.measure_rows(peer, [&](std::uint32_t size) { return steps.measure(size); });
    steps.close();
  };
  context.run_and_finish(peer, run, [&](const error* problem) {
    if (placement_is_assumed && problem != nullptr) advise_on_placement(context, *problem);
  });
}

}  // namespace verbench::detail::perftest
