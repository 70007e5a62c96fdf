// The search and the confirmation, on made-up devices with known costs and known noise.

#include "tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "tune/ab_test.hpp"
#include "tune/goal.hpp"

using namespace verbench::tools::tune;
using verbench::connection_kind;
using verbench::options;
using verbench::posting_api;
using verbench::test_kind;
using verbench::variant_id;
using verbench::verb_kind;

namespace {

constexpr variant_id write_bw{.test = test_kind::bandwidth, .verb = verb_kind::write};
constexpr std::uint32_t classic = number_of(posting_api::post_send);
constexpr std::uint32_t builders = number_of(posting_api::wr);
constexpr setting stock{.signal_interval = 100, .depth = 128, .posting = builders};

space usual_space() { return {write_bw, 8, stock, {}}; }

/// A device on which every measurement takes the same share of the budget.
struct made_up {
  std::function<double(const setting&)> truth;
  double noise = 0;  ///< The standard deviation of a measurement's logarithm.
  std::mt19937 random{1};
  std::size_t budget = 200;
  std::vector<setting> measured{};

  measure_function as_meter() {
    return [this](const setting& of, double until) {
      if (static_cast<double>(measured.size() + 1) > until * static_cast<double>(budget))
        throw out_of_time();
      measured.push_back(of);
      return truth(of) * std::exp(noise * std::normal_distribution<double>()(random));
    };
  }
};

double indifferent(const setting& /*of*/) { return 1; }

/// The embedded device's costly profile, with 5 us of its own for each message.
double costly(const setting& of) {
  return 1 / (5 + (100.0 / of.post_list) + (50.0 / of.signal_interval) +
              (of.inline_size >= 8 ? 0 : 50));
}

[[noreturn]] void refuse_setting() {
  throw unusable(verbench::error(verbench::failure::bad_usage, "too much"));
}

verbench::row latency_run(double median_us, double p99_us, std::uint64_t samples = 1000) {
  verbench::row run;
  verbench::latency_figures& time = run.latency.emplace();
  time.samples = samples;
  time.median_us = median_us;
  time.p99_us = p99_us;
  return run;
}

/// Of so many whole searches with their confirmations, those that claim a gain.
int claims_in(int tries, made_up device) {
  int claims = 0;
  for (int i = 0; i < tries; ++i) {
    device.measured.clear();
    const setting winner = search(usual_space(), device.as_meter()).winner;
    claims += winner != stock && ab_test(stock, winner, device.as_meter()).shows_gain() ? 1 : 0;
  }
  return claims;
}

}  // namespace

TEST_CASE("the search spreads doorbells and completions, inlines, and leaves the rest alone") {
  made_up device{costly};
  const search_result found = search(usual_space(), device.as_meter());
  CHECK(found.tried_every_knob);
  CHECK(found.winner == setting{.post_list = 256,
                                .signal_interval = 256,
                                .inline_size = 8,
                                .depth = 256,
                                .posting = builders});
}

TEST_CASE("with 10% of noise it nearly always comes within 25% of the best") {
  made_up device{costly, 0.1};
  const double best = costly({.post_list = 256, .signal_interval = 256, .inline_size = 8});
  int close = 0;
  for (int i = 0; i < 100; ++i) {
    device.measured.clear();
    close += costly(search(usual_space(), device.as_meter()).winner) > 0.75 * best ? 1 : 0;
  }
  CHECK(close >= 90);
}

TEST_CASE("each knob is found where it alone matters, at its simplest good value") {
  const auto winner_if = [](const std::function<bool(const setting&)>& good) {
    made_up device{[&](const setting& of) { return good(of) ? 2.0 : 1.0; }};
    return usual_space().options_for(search(usual_space(), device.as_meter()).winner);
  };
  CHECK(winner_if([](auto& s) { return s.post_list >= 8; }).post_list == 8U);
  CHECK(winner_if([](auto& s) {
          return s.signal_interval <= 16 && s.post_list == 1 && s.depth > 64;
        }).signal_interval == 16U);
  CHECK(winner_if([](auto& s) { return s.depth >= 1024 && s.signal_interval == 100; }).tx_depth ==
        1024U);
  CHECK(winner_if([](auto& s) { return s.queue_pairs >= 2; }).queue_pairs == 2U);
  const options old_api = winner_if([](auto& s) { return s.posting == classic; });
  CHECK(old_api.use_old_post_send);
  CHECK_FALSE((old_api.post_list || old_api.signal_interval || old_api.tx_depth ||
               old_api.inline_size || old_api.queue_pairs));
}

TEST_CASE("direct posting is tried on mlx5, unless --posting rules it out") {
  const auto winner_in = [](const space& within) {
    made_up device{[](const setting& of) { return of.posting > builders ? 2.0 : 1.0; }};
    return within.options_for(search(within, device.as_meter()).winner).posting;
  };
  const variant_id over_xrc{write_bw.test, write_bw.verb, connection_kind::xrc};
  CHECK(winner_in({write_bw, 8, stock, {}, true}) == posting_api::direct);
  CHECK_FALSE(winner_in({write_bw, 8, stock, {}, false}).has_value());
  CHECK_FALSE(winner_in({over_xrc, 8, stock, {}, true}).has_value());
  for (const posting_api given : {posting_api::automatic, posting_api::wr})
    CHECK(winner_in({write_bw, 8, stock, {.posting = given}, true}) == given);
}

TEST_CASE("among equals, and for a gain of 1%, the defaults win") {
  made_up device{[](const setting& of) { return of == stock ? 1 : 1.01; }};
  CHECK(search(usual_space(), device.as_meter()).winner == stock);
}

TEST_CASE("with no real gain one is rarely claimed, and a real one nearly always") {
  for (const double noise : {0.02, 0.3}) CHECK(claims_in(300, {indifferent, noise}) <= 15);
  const auto gains_by_inlining = [](const setting& of) { return of.inline_size != 0 ? 1.1 : 1; };
  CHECK(claims_in(100, {gains_by_inlining, 0.02}) >= 95);
}

TEST_CASE("a winner that was only lucky in the search is not confirmed") {
  bool searching = true;
  made_up device{[&](const setting& of) { return searching && of.queue_pairs > 1 ? 2.0 : 1.0; }};
  const setting winner = search(usual_space(), device.as_meter()).winner;
  REQUIRE(winner != stock);
  searching = false;
  const comparison found = ab_test(stock, winner, device.as_meter());
  CHECK(found.gain.estimate == 1);
  CHECK_FALSE(found.shows_gain());
}

TEST_CASE("the confirmation alternates, so a host that speeds up shows no gain") {
  double speed = 1;
  made_up device{[&](const setting& /*of*/) { return speed *= 1.05; }};
  const setting other{.queue_pairs = 2};
  const comparison found = ab_test(stock, other, device.as_meter());
  CHECK(found.rounds == 20);
  CHECK(found.gain.estimate == doctest::Approx(1));
  CHECK(std::ranges::count(device.measured, other) == 20);
}

TEST_CASE("a short budget leaves room to confirm, or says that it cannot") {
  made_up device{.truth = costly, .budget = 24};
  const search_result found = search(usual_space(), device.as_meter());
  CHECK_FALSE(found.tried_every_knob);
  CHECK(ab_test(stock, found.winner, device.as_meter()).shows_gain());
  made_up hurried{.truth = costly, .budget = 5};
  CHECK_THROWS_AS(ab_test(stock, found.winner, hurried.as_meter()), out_of_time);
}

TEST_CASE("a refused candidate is skipped and not tried again, but refused defaults are fatal") {
  made_up device{[](const setting& of) {
    if (of.inline_size != 0 || of.depth > 128) refuse_setting();
    return costly(of);
  }};
  const setting winner = search(usual_space(), device.as_meter()).winner;
  CHECK(winner.post_list >= 32);
  for (const setting& each : device.measured) {
    if (each.inline_size != 0) CHECK(std::ranges::count(device.measured, each) == 1);
  }
  made_up broken{[](const setting& /*of*/) -> double { refuse_setting(); }};
  CHECK_THROWS_AS(search(usual_space(), broken.as_meter()), unusable);
}

TEST_CASE("given knobs stay fixed, and the others are made to suit them") {
  const setting defaults{.signal_interval = 10, .depth = 50};
  made_up device{costly, 0.2};
  search({write_bw, 8, defaults, {.tx_depth = 50, .signal_interval = 10}}, device.as_meter());
  CHECK(std::ranges::count(device.measured, 20U, &setting::post_list) > 0);
  for (const setting& each : device.measured) {
    CHECK((each.depth == 50 && each.signal_interval == 10 && each.posting == classic));
    CHECK((each.post_list == 1 || (each.post_list % 10 == 0 && each.post_list <= 50)));
  }
}

TEST_CASE("only knobs that a test has are turned") {
  const auto free_in = [](test_kind test, verb_kind verb, std::uint32_t size) {
    return space({.test = test, .verb = verb}, size, stock, {}).free_knobs();
  };
  CHECK(free_in(test_kind::latency, verb_kind::send, 2) ==
        std::vector<knob>{&setting::inline_size, &setting::posting});
  CHECK(free_in(test_kind::latency, verb_kind::read, 2) == std::vector<knob>{&setting::posting});
  CHECK(std::ranges::count(free_in(test_kind::bandwidth, verb_kind::write, 65536),
                           &setting::inline_size) == 0);
}

TEST_CASE(
    "the goals latency and p99 choose opposite settings if the median and the tail disagree") {
  const space within({.test = test_kind::latency, .verb = verb_kind::send}, 2, {}, {});
  // Inlining halves the median and doubles the p99, or the other way round.
  for (const goal_kind helped : {goal_kind::latency, goal_kind::p99}) {
    const auto run_of = [&](const setting& of) {
      if (of.inline_size == 0) return latency_run(2, 12);
      return helped == goal_kind::latency ? latency_run(1, 24) : latency_run(4, 6);
    };
    for (const goal_kind goal : {goal_kind::latency, goal_kind::p99}) {
      made_up device{[&](const setting& of) { return reading_of(run_of(of), goal).score; }};
      const setting winner = search(within, device.as_meter()).winner;
      CHECK(winner.inline_size == (goal == helped ? 2 : 0));
      if (goal != helped) continue;
      const comparison found = ab_test(within.defaults(), winner, device.as_meter());
      CHECK(found.gain.estimate == doctest::Approx(2));
      CHECK(figure_of(found.candidate, goal, 2) == doctest::Approx(goal == goal_kind::p99 ? 6 : 1));
    }
  }
}

TEST_CASE("a run of fewer than 1000 samples has a median, but no p99") {
  CHECK(reading_of(latency_run(2, 8, 999), goal_kind::latency).score == 0.5);
  CHECK_THROWS_AS(reading_of(latency_run(2, 8, 999), goal_kind::p99), unusable);
  CHECK(reading_of(latency_run(2, 8, 1000), goal_kind::p99).score == 0.125);
}
