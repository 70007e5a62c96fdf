#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <thread>

#include <fmt/format.h>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/receiver.hpp>
#include <verbench/measure/figures.hpp>
#include <verbench/protocol/control.hpp>
#include <verbench/protocol/diagnose.hpp>
#include <verbench/protocol/endpoint.hpp>
#include <verbench/protocol/iwarp.hpp>
#include <verbench/protocol/join.hpp>
#include <verbench/protocol/payload.hpp>
#include <verbench/protocol/rows.hpp>

namespace verbench::detail {

/// Untimed messages on each queue pair before a row: 1,000, or 16 MiB if that is less.
inline std::uint64_t warmup_for(const settings& chosen, std::uint32_t size) {
  const std::uint64_t messages = std::clamp<std::uint64_t>((16U << 20) / size, 2, 1000);
  return chosen.iterations == 0 ? messages : std::min(messages, chosen.iterations);
}

/// The timeout, once more for every 64 MiB that may have to cross before anything completes.
inline std::chrono::seconds stall_limit_for(const options& given, std::uint64_t bytes_awaited) {
  constexpr std::uint64_t year_s = std::uint64_t{365} * 24 * 3600;
  const std::uint64_t seconds =
      given.timeout_s.value_or(default_timeout_s) * (1 + (bytes_awaited >> 26));
  return std::chrono::seconds(std::min(seconds, year_s));
}

/// Measures rows on a connected endpoint. Both sides make the same calls in the same order.
class runner {
 public:
  runner(endpoint& self, control& peer, const result& run, const message::keys& theirs,
         loop timed_loop)
      : self_(self),
        deal_(self.deal),
        chosen_(self.chosen),
        peer_(peer),
        run_(run),
        loop_(timed_loop),
        peer_signal_interval_(theirs.signal_interval) {
    work_.lanes = self.lanes;
    work_.send_cq = self.send_cq.get();
    work_.receive_cq = self.receive_cq.get();
    work_.shared = &peer.shared();
    work_.clock = timebase::calibrate();
    work_.sends = deal_.sends();
    work_.receives = deal_.receives();
    work_.initiates = deal_.side == role::client;
    work_.lossy = !is_reliable(deal_.variant.connection);
    work_.depth = chosen_.tx_depth;
    work_.post_list = chosen_.post_list;
    work_.signal_interval = chosen_.signal_interval;
    work_.inline_size = chosen_.inline_size;
    work_.receive_depth = chosen_.rx_depth;
    work_.receive_length = chosen_.sizes.back();
    work_.receive_headroom = self.layout.headroom != 0 ? grh_bytes : 0;
    if (deal_.latency() && deal_.variant.verb == verb_kind::write) {
      work_.twin_offset = static_cast<std::uint32_t>(self.layout.message_slot);
    }
    if (chosen_.credits) agree_on_credits(theirs);
    aim_at(chosen_.sizes.front());
    fill_receive_queues();
    peer_.barrier();
    if (deal_.device.iwarp() && work_.initiates) execute(cross_the_wire);
  }

  row measure(std::uint32_t size) {
    aim_at(size);
    const payload memory(self_, work_);
    memory.prepare();
    const std::uint64_t warmup = warmup_for(chosen_, size);
    if (deal_.latency()) {
      work_.warmup = warmup;
    } else {
      set_length(warmup);
      run_phase();
      memory.forget_warmup();
    }
    set_length(chosen_.iterations == 0 ? endless : chosen_.iterations);
    const phase measured = run_phase();

    const account mine{measured.mine, inspect(memory, measured.mine.received + work_.warmup)};
    const account theirs{measured.theirs, peer_.swap(mine.found, "its results")};
    const bool client = deal_.side == role::client;
    return make_row(run_, size, warmup * chosen_.queue_pairs, client ? mine : theirs,
                    client ? theirs : mine, measured.latency);
  }

 private:
  struct phase {
    message::tally mine;
    message::tally theirs;
    std::optional<latency_figures> latency;
  };

  /// A sender may be a list short of its window, so the step leaves room for one.
  void agree_on_credits(const message::keys& theirs) {
    const auto check_list = [](std::uint32_t list, std::uint32_t receives) {
      if (list <= receives) return;
      refuse(
          fmt::format("-l {} is more than the receiver's {} receives, which limit sends on iWARP",
                      list, receives),
          "lower -l, or raise -r and -n");
    };
    work_.uses_credits = true;
    if (work_.sends) {
      check_list(chosen_.post_list, theirs.rx_depth);
      work_.credit_window = theirs.rx_depth;
    }
    if (work_.receives) {
      check_list(theirs.post_list, chosen_.rx_depth);
      work_.credit_step =
          std::max(1U, std::min(chosen_.rx_depth / 3, chosen_.rx_depth - theirs.post_list + 1));
    }
  }

  void aim_at(std::uint32_t size) {
    work_.size = size;
    if (!deal_.latency())
      work_.addresses = cycle::of(size, chosen_.cycle_bytes, chosen_.cache_line_bytes);
    for (lane& each : self_.lanes) each.next_receive = {};
    const std::uint64_t unsignalled = std::max(chosen_.signal_interval, peer_signal_interval_);
    stall_limit_ = stall_limit_for(deal_.given, unsignalled * chosen_.queue_pairs * size);
    work_.stall_limit = work_.clock.to_ticks(stall_limit_);
    peer_.set_limits(stall_limit_for(deal_.given, 0), stall_limit_);
  }

  void set_length(std::uint64_t count) {
    work_.count = count;
    work_.duration =
        work_.clock.to_ticks(std::chrono::seconds(work_.timed() ? chosen_.duration_s : 0));
    work_.margin = work_.clock.to_ticks(std::chrono::seconds(work_.timed() ? chosen_.margin_s : 0));
  }

  void fill_receive_queues() {
    receive_poster receives(work_);
    for (std::uint32_t index = 0; index < self_.lanes.size(); ++index) {
      for (std::uint32_t posted = 0; posted < chosen_.rx_depth; ++posted) {
        check_code(receives.post(self_.lanes[index], index), "post a receive");
      }
      ++peer_.shared().progress;
    }
  }

  phase run_phase() {
    peer_.barrier();
    work_.start = chosen_.bidirectional ? agree_on_start() : 0;
    phase done;
    if (work_.sends || work_.receives) {
      const outcome found = execute(loop_);
      peer_.shared().sent = found.sent;
      done.mine = tally_of(found);
      if (deal_.latency())
        done.latency = summarise(found.round_trips, work_.clock, is_ping_pong(deal_.variant));
      if (deal_.device.iwarp() && deal_.variant.verb == verb_kind::write) execute(cross_the_wire);
    }
    done.theirs = peer_.swap(done.mine, fmt::format("the end of its {}-byte messages", work_.size));
    peer_.forget_counts();
    return done;
  }

  /// Two directions share a window only if they share a clock. The quickest of a few round trips
  /// gives the offset between the hosts' clocks, to within half of that trip.
  ticks agree_on_start() {
    constexpr int trips = 4;
    std::uint64_t start_ns = 0;
    if (deal_.side == role::server) {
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
        const std::uint64_t there = peer_.swap(message::barrier{asked}, "a clock reading").clock_ns;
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

  outcome execute(loop function) {
    outcome found;
    function(work_, found);
    if (found.problem.what != fault::kind::none) {
      peer_.check(std::chrono::milliseconds(may_be_an_echo(found.problem) ? 250 : 0));
      throw diagnose({run_, work_, found, completed_, stall_limit_});
    }
    completed_ += found.sent;
    return found;
  }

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
    if (deal_.latency()) return counted;
    if (work_.sends) counted.sending = summary(found.sending, found.sending_since);
    if (work_.receives) counted.receiving = summary(found.receiving, found.receiving_since);
    return counted;
  }

  /// Nothing announces a UC write, so the control message may have overtaken it.
  [[nodiscard]] message::inspection inspect(const payload& memory, std::uint64_t received) const {
    const deadline give_up = after(straggler_wait);
    message::inspection found = memory.inspect(received);
    while (work_.lossy && deal_.variant.verb == verb_kind::write &&
           found.intact_bytes.value_or(work_.size) != work_.size && !passed(give_up)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      found = memory.inspect(received);
    }
    return found;
  }

  endpoint& self_;
  const agreement& deal_;
  const settings& chosen_;
  control& peer_;
  const result& run_;
  loop loop_;
  std::uint32_t peer_signal_interval_;
  job work_;
  std::chrono::seconds stall_limit_{};
  std::uint64_t completed_ = 0;
};

}  // namespace verbench::detail
