// Bandwidth figures from made-up completions. One tick is a nanosecond.

#include <initializer_list>
#include <utility>

#include <doctest/doctest.h>

#include <verbench/kernel/rate_meter.hpp>
#include <verbench/measure/disturbance.hpp>
#include <verbench/measure/statistics.hpp>

using doctest::Approx;
using namespace verbench;
using namespace verbench::detail;

namespace {

constexpr ticks ms = 1'000'000;
using marks = std::vector<std::pair<ticks, std::uint64_t>>;

throughput metered(const marks& completions, const loop_args& args = {},
                   std::uint64_t unreported = 0) {
  timed_windows found;
  rate_meter counter(args, unreported, found);
  for (const auto& [time, total] : completions) counter.count(time, total);
  counter.finish();
  return found.windows.summarise(args.clock);
}

traffic even_flow(std::uint64_t start_ns, std::uint64_t duration_ns, std::uint64_t messages) {
  traffic flow;
  flow.sent = messages;
  flow.at_sender = {start_ns, duration_ns, messages, 0, {{duration_ns, messages}}};
  flow.at_sender->peak_per_s = flow.at_sender->average_per_s();
  return flow;
}

}  // namespace

TEST_CASE("the peak is the best window, and not the best burst") {
  const throughput found =
      metered({{0, 0}, {ms, 100}, {ms + 10, 390}, {2 * ms, 400}, {4 * ms, 500}});
  CHECK(found.messages == 500);
  CHECK(found.duration_ns == 4 * ms);
  CHECK(found.average_per_s() == Approx(125'000));
  CHECK(found.peak_per_s == Approx(300'000));
}

TEST_CASE("completions that come in lumps do not inflate the peak") {
  marks lumps;
  for (std::uint64_t i = 0; i <= 50; ++i) lumps.emplace_back(i * 700'000, i * 100);
  CHECK(metered(lumps).peak_per_s == Approx(metered(lumps).average_per_s()));

  // Sixteen queue pairs whose signals fall together, after a long silence.
  marks together{{0, 0}};
  for (std::uint64_t i = 0; i < 3200; ++i)
    together.emplace_back((((i / 16) + 1) * 100 * ms) + ((i % 16) * ms / 10), (i + 1) * 100);
  CHECK(metered(together, {}, 1599).peak_per_s < metered(together).average_per_s() * 1.04);
}

TEST_CASE("a run shorter than a window has its average for a peak") {
  const throughput found = metered({{0, 0}, {10, 90}, {1000, 100}});
  CHECK(found.peak_per_s == Approx(1e8));
}

TEST_CASE("a receiver's first batch is left out") {
  const throughput found = metered({{5 * ms, 64}, {6 * ms, 164}});
  CHECK(found.messages == 100);
  CHECK(found.average_per_s() == Approx(100'000));
}

TEST_CASE("only the time between the margins is measured") {
  loop_args timed;
  timed.count = endless;
  timed.duration = 40 * ms;
  timed.margin = 10 * ms;
  marks completions;
  std::uint64_t total = 0;
  for (ticks t = 0; t <= 40; ++t)
    completions.emplace_back(t * ms, total += t > 10 && t <= 30 ? 7 : 1000);
  const throughput found = metered(completions, timed);
  CHECK(found.duration_ns == 20 * ms);
  CHECK(found.messages == 140);
  CHECK(found.peak_per_s == Approx(7000));
}

TEST_CASE("a timed run divides by its whole window, whenever its completions come") {
  loop_args timed;
  timed.count = endless;
  timed.duration = 40 * ms;
  timed.margin = 10 * ms;
  // 1,000 a millisecond, but for a stall from 5 to 20 ms, across the end of the first margin.
  marks stalled{{0, 0}, {5 * ms, 5000}};
  for (ticks t = 20; t <= 40; ++t) stalled.emplace_back(t * ms, 5000 + ((t - 20) * 1000));
  CHECK(metered(stalled, timed).duration_ns == 20 * ms);
  CHECK(metered(stalled, timed).messages == 10'000);
  // One completion for all of a slow link's messages.
  CHECK(metered({{0, 0}, {100 * ms, 100}}, timed).messages == 20);

  timed.in_bursts = true;
  const throughput burst = metered({{0, 0}, {25 * ms, 64}, {26 * ms, 128}}, timed);
  CHECK(burst.duration_ns == 20 * ms);
  CHECK(burst.messages == 128);
  const throughput none = metered({{0, 0}, {5 * ms, 64}, {35 * ms, 128}}, timed);
  CHECK(none.duration_ns == 20 * ms);
  CHECK(none.messages == 0);
}

TEST_CASE("readings of a running meter hold every message and every instant once") {
  loop_args load;
  load.count = endless;
  load.duration = never / 4;
  timed_windows running;
  rate_meter counter(load, 0, running);
  const auto read_at = [&](ticks time) {
    timed_windows taken;
    counter.take_windows(time, taken);
    const throughput found = taken.windows.summarise(load.clock);
    return std::pair(found.duration_ns / ms, found.messages);
  };
  for (ticks t = 0; t <= 95; t += 5) counter.count(t * ms, t * 10);
  CHECK(read_at(100 * ms) == std::pair<ticks, std::uint64_t>(95, 950));
  CHECK(read_at(200 * ms) == std::pair<ticks, std::uint64_t>(105, 0));
  counter.count(250 * ms, 1000);
  CHECK(read_at(300 * ms) == std::pair<ticks, std::uint64_t>(100, 50));
}

TEST_CASE("a long run keeps at most 1,024 intervals, every message, and its peak") {
  timeline windows;
  for (std::uint64_t i = 0; i < 100'000; ++i) windows.add_window(ms, i == 777 ? 50 : 10);
  const throughput found = windows.summarise(timebase());
  CHECK(found.intervals.size() > 512);
  CHECK(found.intervals.size() <= 1024);
  CHECK(found.messages == 1'000'040);
  CHECK(found.duration_ns == 100'000 * ms);
  CHECK(found.peak_per_s == Approx(50'000));
  CHECK(found.intervals.front().duration_ns == 128 * ms);
}

TEST_CASE("steal time is the worst CPU's, and not the sum of all") {
  CHECK(most_stolen_ns({100, 0, 50}, {110, 30, 60}) == 30);
  CHECK_FALSE(most_stolen_ns({}, {}));
  CHECK(steal_ns_by_cpu().size() == ::sysconf(_SC_NPROCESSORS_ONLN));
}

TEST_CASE("lost messages are not bandwidth") {
  traffic flow = even_flow(0, ms, 1000);
  CHECK_FALSE(flow.lost().has_value());
  CHECK(sender_rates(flow).average == Approx(1e6));
  flow.delivered = 750;
  flow.at_receiver = throughput{0, ms, 700, 800'000, {}};
  CHECK(flow.lost() == 250);
  CHECK(sender_rates(flow).average == Approx(750'000));
  CHECK(sender_rates(flow).peak == Approx(800'000));
  CHECK(receiver_rates(flow).average == Approx(700'000));
}

TEST_CASE("two directions add up only where they overlap") {
  const rates together = combined_rates(even_flow(0, ms, 1000), even_flow(0, ms, 500), false);
  CHECK(together.average == Approx(1.5e6));
  const rates in_turn = combined_rates(even_flow(0, ms, 1000), even_flow(ms, ms, 1000), false);
  CHECK(in_turn.average == Approx(1e6));
  CHECK(in_turn.peak == Approx(1e6));
  const rates timed =
      combined_rates(even_flow(0, 10 * ms, 1000), even_flow(ms, 10 * ms, 3000), true);
  CHECK(timed.average == Approx(400'000));
}

TEST_CASE("threads' timelines add up from the first start to the last end") {
  timed_windows early{.windows = {}, .since = 10 * ms};
  timed_windows late{.windows = {}, .since = 12 * ms};
  const timed_windows idle;
  for (int i = 0; i < 4; ++i) early.windows.add_window(ms, 100);
  for (int i = 0; i < 2; ++i) late.windows.add_window(3 * ms, 30);
  timed_windows sum;
  add_concurrent(std::vector<const timed_windows*>{&late, &idle, &early}, sum);
  const throughput found = sum.windows.summarise({});
  CHECK(sum.since == 10 * ms);
  CHECK(found.duration_ns == 8 * ms);
  CHECK(found.messages == 460);
  CHECK(found.peak_per_s == Approx(110'000));
  CHECK(found.worst_per_s() == Approx(10'000));
}
