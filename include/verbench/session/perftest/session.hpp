#pragma once
// A whole run in the dialect of stock perftest, whose every test has its own order of steps.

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

namespace verbench::detail::stock {

/// Measures rows in step with the peer, which counts every message that completes on its side.
class script {
 public:
  script(runner& link, handshake& keys, conversation& peer, const terms& told)
      : link_(link),
        keys_(keys),
        peer_(peer),
        deal_(link.deal()),
        chosen_(link.chosen()),
        bytes_per_unit_(told.gigabits ? 1e9 / 8 : 1 << 20),
        counted_(takes_receive(deal_.variant.verb)),
        sweeps_(chosen_.sizes.size() > 1) {
    job& work = link.work();
    if (deal_.latency() && is_write(deal_.variant.verb)) work.initiates = !work.initiates;
    // iWARP's connecting side must transmit first.
    work.follows = chosen_.credits && chosen_.bidirectional && deal_.side == role::server;
    if (chosen_.credits) use_credits(work);
    if (chosen_.credits && chosen_.bidirectional && deal_.side == role::client) speak_first(work);
    if (deal_.given.warm_whole_queue && (counted_ || is_ping_pong(deal_.variant)))
      notify(deal_.given,
             "--perform_warm_up has no effect here: the perftest peer would count those messages");
    if (chosen_.endless && chosen_.bidirectional && !counted_)
      notify(deal_.given,
             "with --run_infinitely the peer tells nothing, so rows show this direction alone");
  }

  std::optional<row> measure(std::uint32_t size) {
    if (endless_rows_) return endless_rows_->next(size);
    const bool last = size == chosen_.sizes.back();
    const bool passive = !deal_.sends() && !deal_.receives();
    if (passive && chosen_.endless) {
      for (;;) peer_.check(std::chrono::seconds(1));
    }
    if (passive && (!last || deal_.latency())) return std::nullopt;

    link_.aim_at(size);
    peer_.set_limits(stall_limit_for(deal_.given, 0), link_.stall_limit() + time_to_find_peak());
    payload(deal_, chosen_, link_.work()).fill_sources();
    if (counted_ || (chosen_.bidirectional && !chosen_.endless)) keys_.barrier();
    if (chosen_.credits) restart_credits();
    const std::uint64_t warmup = passive ? 0 : warm_up(size);
    if (chosen_.endless) return endless_rows_.emplace(link_, peer_, nullptr, nullptr).next(size);
    return measure_unaided(link_, size, warmup, [&](const message::tally& mine, account& theirs) {
      if (!deal_.latency()) finish_row(last, mine, theirs);
    });
  }

  void close() {
    // Its write ping-pong ends with no word.
    if (!deal_.latency() || !is_write(deal_.variant.verb))
      keys_.barrier(!deal_.sends() && !deal_.receives());
    // Over rdma_cm each side may be waiting for the other to disconnect.
    peer_.await_close(std::chrono::milliseconds(peer_.link().name() == "tcp" ? 1000 : 0));
  }

 private:
  /// After a short counted row the peer compares every post with every completion, at about 2 ns a
  /// pair. This allows five times that.
  [[nodiscard]] std::chrono::seconds time_to_find_peak() const {
    if (deal_.latency() || chosen_.iterations > 20000) return {};
    const std::uint64_t messages = chosen_.iterations * chosen_.queue_pairs;
    return std::chrono::seconds(messages * messages / 200'000'000);
  }

  /// Only what the peer cannot see. With -b it would also take the place of the overlap.
  std::uint64_t warm_up(std::uint32_t size) {
    if (counted_ || is_ping_pong(deal_.variant)) return 0;
    if (chosen_.bidirectional && !deal_.given.warm_whole_queue) return 0;
    warmup_steps steps(chosen_, size);
    std::uint64_t done = 0;
    link_.work().warmup = 0;
    for (message::warmup_step step; !step.last; done += step.count) {
      step = steps.next();
      if (step.last && deal_.latency()) {
        link_.work().warmup = step.count;
      } else if (step.count != 0) {
        outcome unmeasured;
        link_.run_now(step.count, unmeasured);
      }
    }
    return done;
  }

  void finish_row(bool last, const message::tally& mine, account& theirs) {
    const bool both = chosen_.bidirectional;
    const bool swaps = counted_ ? both && chosen_.duration_s == 0 : both || last;
    const bool meets = counted_ || both ? sweeps_ : last;
    // The peer's one-sided traffic shows nowhere, so nothing says how long it should take.
    const bool patient = !counted_ && deal_.is_target();
    const bool results_first = is_send(deal_.variant.verb);
    if (meets && !results_first) keys_.barrier(patient);
    if (swaps) swap_results(mine, theirs, patient);
    if (meets && results_first) keys_.barrier();
  }

  void swap_results(const message::tally& mine, account& theirs, bool patient) {
    const auto trade = [&](std::uint64_t value) {
      wire::bytes out;
      put_big_endian(out, 8, value);
      return big_endian<std::uint64_t>(peer_.trade(out, "its results", patient));
    };
    const auto trade_real = [&](double value) {
      const auto answer = std::bit_cast<double>(trade(std::bit_cast<std::uint64_t>(value)));
      return std::isfinite(answer) ? std::max(answer, 0.0) : 0;
    };
    const std::uint32_t size = link_.work().size;
    const auto in_units = [&](double per_s) { return per_s * size / bytes_per_unit_; };
    const throughput own = mine.sending.value_or(throughput{});
    const std::uint64_t their_size = trade(size);
    const std::uint64_t messages = trade(own.messages);
    const double peak = trade_real(in_units(own.peak_per_s));
    const double average = trade_real(in_units(own.average_per_s()));
    const double per_s = trade_real(own.average_per_s() / 1e6) * 1e6;
    for (std::size_t port = 0; deal_.given.time_each_port && port < 2; ++port) {
      const double own_rate = port < mine.port_rates.size() ? mine.port_rates[port] : 0;
      trade_real(in_units(own_rate));
      theirs.counted.port_rates.push_back(trade_real(own_rate / 1e6) * 1e6);
    }
    if (!deal_.is_target()) return;  // A passive server sends rubbish.

    if (their_size != size) {
      refuse(fmt::format("the perftest peer ran {}-byte messages, and this side expected {}",
                         their_size, size),
             "give both sides the same -s");
    }
    // Its bandwidths are in its own unit, so only their ratio is used. It may measure no peak.
    const double duration_ns = per_s > 0 ? static_cast<double>(messages) * 1e9 / per_s : 0;
    theirs.counted.sent = messages;
    theirs.counted.sending = {0,
                              static_cast<std::uint64_t>(std::min(duration_ns, 1e18)),
                              messages,
                              average > 0 ? per_s * std::max(peak / average, 1.0) : 0,
                              {}};
  }

  /// The peer's receive depth is ours, or would be, since the command lines agree.
  void use_credits(job& work) const {
    const std::uint32_t asked = or_default(deal_.given.rx_depth, 512);
    const std::uint32_t depth = capped_by_count(asked + (asked % 2), chosen_);
    if (work.sends) work.rare.credit_window = std::max(depth - 1, 1U);
    if (!work.receives) return;
    work.rare.credit_step = std::max(depth / 3, 1U);
    // A credit that it has no more need of could land after it has begun the next size.
    if (chosen_.iterations != 0)
      work.rare.last_credit = chosen_.iterations + chosen_.post_list + 1 - depth;
  }

  /// Its server sends on every queue pair once it has heard on one, so each gets a credit of 0 now.
  static void speak_first(const job& work) {
    for (std::uint32_t index = 0; index < work.lanes.size(); ++index)
      check_code(announce_credit(work.lanes[index], index), "write a credit");
  }

  void restart_credits() {
    for (const lane& each : link_.work().lanes)
      *each.credit = {.announcing = each.credit->announcing};
  }

  runner& link_;
  handshake& keys_;
  conversation& peer_;
  const agreement& deal_;
  const settings& chosen_;
  double bytes_per_unit_;
  bool counted_;
  bool sweeps_;
  std::optional<continuous_rows> endless_rows_;
};

inline void refuse_what_stock_lacks(const station& here) {
  const options& given = here.given;
  const auto lacks = [](bool asked, std::string_view what) {
    if (asked)
      refuse(fmt::format("{} needs verbench on both sides", what), "the peer is stock perftest");
  };
  lacks(given.data_validation, "--data_validation");
  lacks(given.threads.has_value(), "--threads");
  lacks(given.rounds || given.taper_bytes, "--repeat or --taper");
  lacks(!given.token.empty(), "--token-file");
  lacks(given.rate_limit && is_ping_pong(here.variant.id), "--rate_limit in a ping-pong");
  lacks(given.all_sizes && given.duration_s, "-a with -D");
  lacks(given.reversed && here.variant.id.rdma_cm, "--reversed with -R");
  lacks(here.variant.id.test == test_kind::latency && given.endless,
        "a latency test with --run_infinitely");
}

/// The peer's greeting has been read from `link`, and a client has sent its own.
inline void hold_session(station& here, std::unique_ptr<channel> link, const terms& told) {
  conversation peer(std::move(link), here.run.side, here.given.stop);
  here.run.exchange = peer.link().name();
  here.run.peer.perftest_version = told.version ? to_text(*told.version) : "unknown";
  const bool over_rdma_cm = here.run.exchange == "rdma_cm";
  here.to_the_end(peer, [&] {
    if (told.version && here.run.side == role::server) peer.write(greeting_bytes());
    if (told.version.value_or(oldest_version) < oldest_version)
      fail(fmt::format("the peer is perftest {}", here.run.peer.perftest_version),
           "use 5.70 or later");
    refuse_what_stock_lacks(here);
    here.allow_for_set_up(peer);
    // By hand, perftest takes its first port and its best GID, wherever the control connection
    // runs.
    agreement deal = here.assume_a_twin(
        dialect::stock, here.variant.id.rdma_cm ? peer.link().local_address() : std::nullopt);
    if (deal.by_rdma_cm() && !here.variant.id.rdma_cm)
      refuse(deal.device.device_name() + " is iWARP, on which perftest needs -R",
             "give it to both sides");
    if (told.version) agree_on_cycle(peer, deal.route);
    agree_on_mtu(peer, deal);
    endpoint& self = here.set_up(deal, peer);
    if (told.version == version_that_negotiates)
      negotiate(peer, self, describe_test(self, told, over_rdma_cm));

    handshake keys(self, peer, told, over_rdma_cm);
    here.describe_run(self, keys.mine, keys.theirs);
    runner loops(self, peer, here.run, here.variant.run, self.chosen.signal_interval);
    keys.confirm();
    script steps(loops, keys, peer, told);
    here.measure_rows(peer, [&](std::uint32_t size) { return steps.measure(size); });
    steps.close();
  });
}

}  // namespace verbench::detail::stock
