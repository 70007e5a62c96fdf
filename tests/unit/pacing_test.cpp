// The rate limiter of bandwidth tests and the send schedule of latency tests, on a clock that the
// test sets. The default timebase has one tick per nanosecond.

#include <cstdint>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/kernel/features/send_schedule.hpp>
#include <verbench/kernel/features/token_bucket.hpp>

using namespace verbench::detail;

namespace {

constexpr ticks one_ms = 1'000'000;
constexpr ticks far_ahead = never / 4;  // The real clock never gets there.

struct paced_loop {
  std::vector<qp_context> qps;
  loop_flags flags;
  loop_error problem;
  loop_args args;

  explicit paced_loop(const optional_features& features, std::size_t qp_count = 1) : qps(qp_count) {
    args.qps = qps;
    args.shared = &flags;
    args.features = features;
    args.count = endless;
    args.duration = never / 4;
    args.start = far_ahead;
  }

  [[nodiscard]] watchdog watch() { return {args, problem}; }
};

/// Posts all that the limiter allows at `time`, and returns how many messages that was.
std::uint32_t post_all(token_bucket& limiter, ticks time, std::size_t qp_index = 0) {
  std::uint32_t posted = 0;
  while (const std::uint32_t allowed = limiter.allowance_at(far_ahead + time, qp_index)) {
    limiter.spend(qp_index, allowed);
    posted += allowed;
  }
  return posted;
}

}  // namespace

TEST_CASE("without a rate limit, a QP may post any number of messages") {
  token_bucket limiter(paced_loop({}).args);
  limiter.spend(0, 100);
  CHECK(limiter.allowance(0) == unlimited);
}

TEST_CASE("a burst is earned at the end of its period, and a late post does not delay the next") {
  token_bucket limiter(paced_loop({.burst = 8, .burst_period = one_ms}).args);
  CHECK(limiter.allowance(0) == 0);
  CHECK(post_all(limiter, one_ms - 1) == 0);
  CHECK(post_all(limiter, one_ms) == 8);
  CHECK(post_all(limiter, (2 * one_ms) + (one_ms / 2)) == 8);
  CHECK(post_all(limiter, (3 * one_ms) - 1) == 0);
  CHECK(post_all(limiter, 3 * one_ms) == 8);
}

TEST_CASE("a count that the burst does not divide makes the first burst and its wait short") {
  paced_loop loop({.burst = 8, .burst_period = one_ms});
  loop.args.count = 18;
  token_bucket limiter(loop.args);
  CHECK(post_all(limiter, (one_ms / 4) - 1) == 0);
  CHECK(post_all(limiter, one_ms / 4) == 2);
  CHECK(post_all(limiter, one_ms + (one_ms / 4)) == 8);
}

TEST_CASE("the bursts of several QPs are staggered within the period") {
  token_bucket limiter(paced_loop({.burst = 8, .burst_period = 4 * one_ms}, 4).args);
  for (std::size_t ms = 1; ms <= 8; ++ms) {
    for (std::size_t qp = 0; qp < 4; ++qp)
      CHECK(post_all(limiter, ms * one_ms, qp) == (qp == (ms - 1) % 4 ? 8 : 0));
  }
}

TEST_CASE("a QP that was held up for a second catches up on only 10 ms") {
  token_bucket limiter(paced_loop({.burst = 8, .burst_period = one_ms}).args);
  CHECK(post_all(limiter, 1000 * one_ms) == 11 * 8);  // Ten late bursts, and the one due now.
  CHECK(post_all(limiter, 1001 * one_ms) == 8);
}

TEST_CASE("bursts add up until they fill a post list, and no further") {
  paced_loop loop({.burst = 3, .burst_period = one_ms});
  loop.args.post_list = 4;
  token_bucket limiter(loop.args);
  CHECK(limiter.allowance_at(far_ahead + one_ms, 0) == 3);
  CHECK(limiter.allowance_at(far_ahead + (2 * one_ms), 0) == 6);
  CHECK(limiter.allowance_at(far_ahead + (3 * one_ms), 0) == 6);
  limiter.spend(0, 4);
  CHECK(limiter.allowance_at(far_ahead + (3 * one_ms), 0) == 5);
}

TEST_CASE("at a fixed rate, a stall makes every message late that fell due during it") {
  paced_loop loop({.burst_period = 100});
  loop.args.warmup = 2;
  send_schedule schedule(loop.args);
  const auto lateness_at = [&](ticks time) {
    CHECK(schedule.await_due(time, loop.watch()) == time);
    return schedule.lateness();
  };
  // The warm-up has no schedule, and the first measured message starts one.
  for (const ticks time : {5U, 900U, 1000U}) CHECK(lateness_at(time) == 0);
  CHECK(lateness_at(1100) == 0);
  CHECK(lateness_at(1450) == 250);
  CHECK(lateness_at(1460) == 160);
  CHECK(lateness_at(1470) == 70);
  CHECK(lateness_at(1500) == 0);
}

TEST_CASE("a thread's phase delays its schedule once") {
  paced_loop loop({.burst_period = 100, .phase = 30});
  send_schedule schedule(loop.args);
  schedule.await_due(1000, loop.watch());
  schedule.await_due(1135, loop.watch());
  CHECK(schedule.lateness() == 5);
  schedule.await_due(1235, loop.watch());
  CHECK(schedule.lateness() == 5);
}

TEST_CASE("a message waits for its gap or its period, and a gap makes none late") {
  paced_loop with_gap({.gap = one_ms});
  send_schedule gaps(with_gap.args);
  const ticks before_gap = now();
  CHECK(gaps.await_due(before_gap, with_gap.watch()) >= before_gap + one_ms);
  CHECK(gaps.lateness() == 0);

  paced_loop with_rate({.burst_period = one_ms});
  send_schedule periods(with_rate.args);
  const ticks first = periods.await_due(now(), with_rate.watch());
  const ticks second = periods.await_due(first, with_rate.watch());
  CHECK(second == first + one_ms + periods.lateness());
}

TEST_CASE("the end of a timed run and a stop request each cut a wait short") {
  paced_loop loop({.burst_period = far_ahead});
  SUBCASE("the end") { loop.args.duration = one_ms; }
  SUBCASE("a stop request") { loop.flags.stop = true; }
  send_schedule schedule(loop.args);
  const ticks first = schedule.await_due(now(), loop.watch());
  CHECK(schedule.await_due(first, loop.watch()) < first + far_ahead);
  CHECK(schedule.lateness() == 0);
}
