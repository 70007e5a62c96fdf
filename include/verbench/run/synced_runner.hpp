#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include <verbench/control/connection.hpp>
#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/queue_control.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/run/warmup.hpp>

namespace verbench::detail {

/// Runs loops in step with another verbench, which makes the same calls in the same order.
class synced_runner : public loop_runner {
 public:
  synced_runner(endpoint& self, control_connection& peer, const result& run,
                message::qp_info theirs, loop timed_loop)
      : loop_runner(self, peer, run, timed_loop, theirs.signal_interval),
        peer_(peer),
        theirs_(std::move(theirs)) {
    if (settings().credits) agree_on_credits();
    peer_.barrier();
    // iWARP's connecting side must transmit first.
    if (plan().device.iwarp() && plan().side == role::client) flush_writes();
  }

  [[nodiscard]] const message::qp_info& peer_qp_info() const { return theirs_; }
  [[nodiscard]] control_connection& peer() const { return peer_; }

  /// The next loop is the first that a row measures.
  void begin_measuring() {
    shares_next_start_ = plan().opts.shared_start;
    set_traffic(mix_traffic::measured);
  }

  /// The loops that follow belong to no row.
  void end_measuring() { set_traffic(mix_traffic::untimed); }

  /// Runs a mix's probe on the idle link.
  void run_only_probes(loop_result& found) {
    set_traffic(mix_traffic::only_probes);
    run_loop(endless, found);
    swap_counts({});
    end_measuring();
  }

  /// The receiver leaves first, or small sends could use up its receives before it polls.
  void start_together() {
    const bool reverses = settings().reversed && peer_.peer_has(feature::receiver_first);
    peer_.barrier(reverses ? role::client : role::server);
    const bool is_shared = std::exchange(shares_next_start_, false);
    const ticks start = settings().bidirectional || is_shared ? agree_on_start(is_shared) : 0;
    args().start = args().sends ? start : 0;  // A receiver polls at once.
    started_ns_ = steady_ns();
  }

  void run_loop(std::uint64_t count, loop_result& found) {
    start_together();
    run_now(count, found);
    if (!has_loop()) return;
    peer_.shared().sent = found.sent_to_receiver();
    const auto is_plain_write = [](verb_kind verb) { return verb == verb_kind::write; };
    if (plan().device.iwarp() && plan().any_verb(is_plain_write) && args().sends) flush_writes();
  }

  /// Call this after `run_loop`. A passive side sleeps here until the peer has finished.
  message::counts swap_counts(const message::counts& mine) {
    message::counts theirs =
        peer_.swap_with_peer(mine, fmt::format("the end of its {}-byte messages", args().size));
    peer_.forget_counts();
    if (args().timed() && !peer_.peer_has(feature::whole_window)) add_idle_time(theirs);
    return theirs;
  }

  /// Returns how many messages arrived here. One or two messages are sent without the rate limit.
  std::uint64_t run_untimed(std::uint64_t count) {
    const std::uint32_t burst = args().features.burst;
    if (count <= 2) args().features.burst = 0;
    args().warmup = 0;
    end_measuring();
    loop_result unmeasured;
    run_loop(count, unmeasured);
    swap_counts({});
    args().features.burst = burst;
    return unmeasured.received;
  }

  /// Returns the number of warm-up messages on each QP. A finite latency loop runs the last step
  /// itself, so that its first sample is warm. Calls `clear` before each step and at the end.
  std::uint64_t warm_up(std::uint32_t size, const std::function<void()>& clear) {
    const bool ends_in_loop = plan().latency() && !runs_continuously();
    const std::uint64_t most = warmup_for(settings(), size);
    warmup_steps steps(settings(), size);
    std::uint64_t done = 0;
    for (message::warmup_step step; !step.last; done += step.count) {
      step = peer_.peer_has(feature::capped_warmup) ? agree_on(steps, most - done)
                                                    : message::warmup_step{most, true};
      if (step.last && ends_in_loop) {
        step.count = args().warmup = std::max<std::uint64_t>(step.count, 1);
      } else if (step.count != 0) {
        clear();
        run_untimed(step.count);
      }
    }
    clear();
    note_warmup(done);
    return done;
  }

  [[nodiscard]] bool runs_continuously() const {
    return settings().endless && !settings().data_validation && !settings().nic_timestamps &&
           !settings().uses_rings() && peer_.peer_has(feature::continuous_load);
  }

 private:
  /// The first release times only from its first completion to its last. If that omits much of the
  /// window, count all the messages that it sent over the time that this side waited.
  void add_idle_time(message::counts& theirs) const {
    const double window_ns = 1e9 * (settings().duration_s - (2.0 * settings().margin_s));
    if (!theirs.sending || static_cast<double>(theirs.sending->duration_ns) > 0.9 * window_ns)
      return;
    const std::uint64_t whole_ns = steady_ns() - started_ns_;
    throughput whole{0, whole_ns, theirs.sent, 0, {{whole_ns, theirs.sent}}};
    whole.peak_per_s = std::max(theirs.sending->peak_per_s, whole.average_per_s());
    theirs.sending = whole;
    notify(plan().opts,
           fmt::format("the {}'s verbench lacks the feature '{}' and left idle time out, so its "
                       "messages count over the whole run here; its own table is too high",
                       name(other(plan().side)), feature::whole_window));
  }

  message::warmup_step agree_on(warmup_steps& steps, std::uint64_t most) {
    if (plan().side == role::client) {
      const message::warmup_step step = steps.next();
      peer_.send(step);
      return step;
    }
    const auto step = peer_.expect<message::warmup_step>("the next step of the warm-up");
    if (step.count > most || (step.count == 0 && !step.last)) wire::malformed();
    return step;
  }

  /// A sender waits for credit for a whole post list, so the step must leave room for one.
  void agree_on_credits() {
    const auto check_list = [](std::uint32_t list, std::uint32_t receives) {
      if (list <= receives) return;
      throw_usage(
          fmt::format(
              "`post_list` {} is more than the receiver's {} receives, which limit sends on iWARP",
              list, receives),
          "lower `post_list`, or raise `rx_depth`");
    };
    if (args().sends) {
      check_list(settings().post_list, theirs_.rx_depth);
      args().features.credit_window = theirs_.rx_depth;
    }
    if (args().receives) {
      const std::uint32_t window = assured_receives(settings());
      check_list(theirs_.post_list, window);
      args().features.credit_step =
          std::max(1U, std::min(window / 3, window - theirs_.post_list + 1));
    }
  }

  /// Both directions must start together to share a window. The quickest of a few round trips gives
  /// the offset between the hosts' clocks, to within half of that trip.
  ticks agree_on_start(bool is_shared) {
    constexpr int trips = 4;
    run_group* const group = is_shared ? plan().opts.group : nullptr;
    std::uint64_t start_ns = 0;
    if (plan().side == role::server) {
      for (int i = 0; i < trips; ++i) {
        peer_.expect<message::barrier>("a clock reading");
        peer_.send(message::barrier{steady_ns()});
      }
      start_ns = peer_.expect<message::start>("the start").server_clock_ns;
      if (group != nullptr) group->start_of_row(plan().side, start_ns);
    } else {
      std::uint64_t quickest = std::numeric_limits<std::uint64_t>::max();
      std::uint64_t offset = 0;  // Wraps if the server's clock is behind.
      for (int i = 0; i < trips; ++i) {
        const std::uint64_t asked = steady_ns();
        const std::uint64_t there =
            peer_.swap_with_peer(message::barrier{asked}, "a clock reading").clock_ns;
        const std::uint64_t trip = steady_ns() - asked;
        if (trip < quickest)
          std::tie(quickest, offset) = std::pair(trip, there - (asked + (trip / 2)));
      }
      const std::chrono::nanoseconds lead = thread_start_delay(settings().threads);
      start_ns = steady_ns() + quickest + static_cast<std::uint64_t>(lead.count());
      if (group != nullptr)
        peer_.while_reporting([&] { start_ns = group->start_of_row(plan().side, start_ns); });
      peer_.send(message::start{start_ns + offset});
    }
    // A side that is late starts at once, and its timeline shows the delay.
    constexpr std::int64_t second_ns = 1'000'000'000;
    const auto ahead_ns =
        std::clamp(static_cast<std::int64_t>(start_ns - steady_ns()), -second_ns, second_ns);
    const ticks distance = args().clock.to_ticks(std::chrono::nanoseconds(std::abs(ahead_ns)));
    return ahead_ns < 0 ? now() - distance : now() + distance;
  }

  void flush_writes() {
    loop_result found;
    execute(flush_with_read, found);
  }

  control_connection& peer_;
  message::qp_info theirs_;
  std::uint64_t started_ns_ = 0;
  bool shares_next_start_ = false;
};

}  // namespace verbench::detail
