#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include <fmt/format.h>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/protocol/control.hpp>
#include <verbench/protocol/diagnose.hpp>
#include <verbench/protocol/endpoint.hpp>
#include <verbench/protocol/rows.hpp>
#include <verbench/protocol/touch.hpp>

namespace verbench::detail {

/// The timeout, once more for every 64 MiB that may have to cross before anything completes.
inline std::chrono::seconds stall_limit_for(const options& given, std::uint64_t bytes_awaited) {
  constexpr std::uint64_t year_s = std::uint64_t{365} * 24 * 3600;
  const std::uint64_t seconds =
      given.timeout_s.value_or(default_timeout_s) * (1 + (bytes_awaited >> 26));
  return std::chrono::seconds(std::min(seconds, year_s));
}

/// Runs a variant's loop on a connected endpoint, in step with the peer, which makes the same
/// calls in the same order.
class driver {
 public:
  driver(endpoint& self, control& peer, const result& run, message::keys theirs, loop timed_loop)
      : self_(self),
        peer_(peer),
        run_(run),
        theirs_(std::move(theirs)),
        loop_(timed_loop),
        work_(job_for(self, peer.shared())) {
    work_.clock = timebase::calibrate();
    if (chosen().credits) agree_on_credits();
    aim_at(chosen().sizes.front());
    fill_receive_queues();
    peer_.barrier();
    if (deal().device.iwarp() && work_.initiates) touch();
  }

  [[nodiscard]] const agreement& deal() const { return self_.deal; }
  [[nodiscard]] const settings& chosen() const { return self_.chosen; }
  [[nodiscard]] const memory_layout& layout() const { return self_.layout; }
  [[nodiscard]] const result& run() const { return run_; }
  [[nodiscard]] const message::keys& peer_keys() const { return theirs_; }
  [[nodiscard]] control& peer() const { return peer_; }
  [[nodiscard]] bool discards_data() const { return self_.payload->is_null(); }
  job& work() { return work_; }

  void aim_at(std::uint32_t size) {
    work_.size = size;
    done_in_row_ = 0;
    if (!deal().latency())
      work_.addresses = cycle::of(size, chosen().cycle_bytes, chosen().cache_line_bytes);
    if (!chosen().data_validation) {
      work_.receive_addresses = work_.addresses;
      for (lane& each : self_.lanes) each.next_receive = {};
    }
    const std::uint64_t unsignalled =
        std::max<std::uint32_t>(chosen().signal_interval, theirs_.signal_interval);
    stall_limit_ = stall_limit_for(deal().given, unsignalled * chosen().queue_pairs * size);
    work_.stall_limit = work_.clock.to_ticks(stall_limit_);
    peer_.set_limits(stall_limit_for(deal().given, 0), stall_limit_);
  }

  /// Starts both sides together, and moves `count` messages on each lane. Samples and windows are
  /// added to those that `found` holds.
  void run_loop(std::uint64_t count, outcome& found) {
    work_.count = count;
    work_.duration =
        work_.clock.to_ticks(std::chrono::seconds(work_.timed() ? chosen().duration_s : 0));
    work_.margin =
        work_.clock.to_ticks(std::chrono::seconds(work_.timed() ? chosen().margin_s : 0));
    found.sent = found.received = 0;
    peer_.barrier();
    work_.start = chosen().bidirectional ? agree_on_start() : 0;
    if (!work_.sends && !work_.receives) return;
    execute(loop_, found);
    done_in_row_ += count * chosen().queue_pairs;
    peer_.shared().sent = found.sent;
    if (deal().device.iwarp() && deal().variant.verb == verb_kind::write) touch();
  }

  /// Ends what `run_loop` began. A passive side sleeps here.
  message::tally swap_tallies(const message::tally& mine) {
    message::tally theirs =
        peer_.trade(mine, fmt::format("the end of its {}-byte messages", work_.size));
    peer_.forget_counts();
    return theirs;
  }

  /// Without the warm-up that a latency loop includes.
  [[nodiscard]] message::tally tally_of(const outcome& found) const {
    const auto measured = [&](std::uint64_t count) {
      return count - std::min(count, work_.warmup);
    };
    const auto summary = [&](const timeline& windows, ticks since) {
      throughput side = windows.summarise(work_.clock);
      if (work_.start != 0 && since > work_.start)
        side.start_ns = work_.clock.to_ns(since - work_.start);
      return side;
    };
    message::tally counted{measured(found.sent), measured(found.received), {}, {}};
    if (deal().latency()) return counted;
    if (work_.sends) counted.sending = summary(found.sending, found.sending_since);
    if (work_.receives) counted.receiving = summary(found.receiving, found.receiving_since);
    return counted;
  }

 private:
  /// A sender may be a list short of its window, so the step leaves room for one.
  void agree_on_credits() {
    const auto check_list = [](std::uint32_t list, std::uint32_t receives) {
      if (list <= receives) return;
      refuse(
          fmt::format("-l {} is more than the receiver's {} receives, which limit sends on iWARP",
                      list, receives),
          "lower -l, or raise -r");
    };
    work_.uses_credits = true;
    if (work_.sends) {
      check_list(chosen().post_list, theirs_.rx_depth);
      work_.credit_window = theirs_.rx_depth;
    }
    if (work_.receives) {
      check_list(theirs_.post_list, chosen().rx_depth);
      work_.credit_step =
          std::max(1U, std::min(chosen().rx_depth / 3, chosen().rx_depth - theirs_.post_list + 1));
    }
  }

  void fill_receive_queues() {
    receive_poster receives(work_);
    for (std::uint32_t index = 0; index < self_.lanes.size(); ++index) {
      for (std::uint32_t posted = 0; posted < chosen().rx_depth; ++posted) {
        check_code(receives.post(self_.lanes[index], index), "post a receive");
      }
      ++peer_.shared().progress;
    }
  }

  /// Two directions share a window only if they share a clock. The quickest of a few round trips
  /// gives the offset between the hosts' clocks, to within half of that trip.
  ticks agree_on_start() {
    constexpr int trips = 4;
    std::uint64_t start_ns = 0;
    if (deal().side == role::server) {
      for (int i = 0; i < trips; ++i) {
        peer_.expect<message::barrier>("a clock reading");
        peer_.send(message::barrier{steady_ns()});
      }
      start_ns = peer_.expect<message::start>("the start").server_clock_ns;
    } else {
      std::uint64_t quickest = std::numeric_limits<std::uint64_t>::max();
      std::uint64_t offset = 0;  // Wraps if the server's clock is behind.
      for (int i = 0; i < trips; ++i) {
        const std::uint64_t asked = steady_ns();
        const std::uint64_t there =
            peer_.trade(message::barrier{asked}, "a clock reading").clock_ns;
        const std::uint64_t trip = steady_ns() - asked;
        if (trip < quickest)
          std::tie(quickest, offset) = std::pair(trip, there - (asked + (trip / 2)));
      }
      start_ns = steady_ns() + quickest + 1'000'000;
      peer_.send(message::start{start_ns + offset});
    }
    // A side that is late starts at once, and its lateness stays in its timeline.
    constexpr std::int64_t second_ns = 1'000'000'000;
    const auto ahead_ns =
        std::clamp(static_cast<std::int64_t>(start_ns - steady_ns()), -second_ns, second_ns);
    const ticks distance = work_.clock.to_ticks(std::chrono::nanoseconds(std::abs(ahead_ns)));
    return ahead_ns < 0 ? now() - distance : now() + distance;
  }

  void touch() {
    outcome found;
    execute(touch_peer, found);
  }

  void execute(loop function, outcome& found) {
    function(work_, found);
    if (found.problem.what != fault::kind::none) {
      look_for_first_cause(work_, found.problem);
      peer_.check(std::chrono::milliseconds(may_be_an_echo(found.problem) ? 250 : 0));
      throw diagnose({run_, work_, found, completed_, done_in_row_,
                      warmup_for(chosen(), work_.size) * chosen().queue_pairs, stall_limit_});
    }
    completed_ += found.sent;
  }

  endpoint& self_;
  control& peer_;
  const result& run_;
  message::keys theirs_;
  loop loop_;
  job work_;
  std::chrono::seconds stall_limit_{};
  std::uint64_t completed_ = 0;
  std::uint64_t done_in_row_ = 0;
};

}  // namespace verbench::detail
