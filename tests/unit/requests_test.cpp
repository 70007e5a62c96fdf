// What is drawn before a mix runs, how its requests are timed, and which loads a sweep tries.

#include <array>
#include <map>
#include <set>

#include <doctest/doctest.h>

#include <verbench/kernel/requests/timer.hpp>
#include <verbench/run/load_plan.hpp>
#include <verbench/run/mix_row.hpp>
#include <verbench/setup/draw_requests.hpp>

namespace requests_test {
namespace {

using namespace verbench;          // NOLINT(google-build-using-namespace)
using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

constexpr variant_id writes{test_kind::bandwidth, verb_kind::write, connection_kind::rc};

settings settings_for(variant_id variant, const options& opts, std::uint32_t qps = 1) {
  settings chosen;
  chosen.sizes = {64};
  chosen.queue_pairs = qps;
  chosen.threads = or_default(opts.threads, 1);
  chosen.cycle_bytes = 4096;
  chosen.cache_line_bytes = 64;
  chosen.data_validation = opts.data_validation;
  resolve_requests(variant, opts, chosen);
  return chosen;
}

/// The shares of the highest rate that one round tries, if loads up to `knee` meet the SLO.
std::vector<double> shares_tried(double knee, std::optional<double> outlier = {}) {
  settings chosen;
  chosen.load_sweep = true;
  chosen.slo = {99, 20};
  load_plan plan(chosen);
  std::vector<double> shares;
  for (row done; shares.size() < 100;) {
    done.bandwidth = {.messages_per_s = 1000};
    done.load = plan.next();
    if (done.load) {
      const double share = shares.emplace_back(done.load->share_of_highest.value());
      CHECK(done.load->offered_per_s == doctest::Approx(1000 * share));
      done.load->meets_slo = share <= knee && share != outlier;
    }
    if (!plan.add(done)) break;
  }
  return shares;
}

}  // namespace

TEST_CASE("a Zipf rank is as likely as the harmonic series says") {
  constexpr std::uint64_t ranks = 1000;
  constexpr int draws = 200'000;
  constexpr double harmonic_sum = 7.485471;
  std::map<std::uint64_t, double> share;
  seeded_random random(1, 2);
  for (int i = 0; i < draws; ++i) share[random.zipf_rank(ranks)] += 1.0 / draws;
  CHECK(share.begin()->first == 1);
  CHECK(share.rbegin()->first == ranks);
  for (const std::uint64_t rank : {1U, 2U, 3U, 7U, 15U}) {
    CHECK(share[rank] * harmonic_sum * static_cast<double>(rank) ==
          doctest::Approx(1).epsilon(0.07).scale(0));
  }
}

TEST_CASE("the rings of a large working set reach most of its pages, in every order") {
  for (const access_pattern access : {access_pattern::sequential, access_pattern::random}) {
    constexpr std::uint64_t bytes = 1 << 30;
    const settings chosen = settings_for(writes, {.working_set_bytes = bytes, .access = access}, 3);
    std::vector<bool> touched(bytes / 4096);
    for (const drawn_request each : request_drawer(writes, chosen, 64).draw_rings())
      touched.at(each.offset / 4096) = true;
    const auto share = static_cast<double>(std::ranges::count(touched, true)) / (bytes / 4096.0);
    CHECK(share > (access == access_pattern::random ? 0.97 : 0.9999));
  }
}

TEST_CASE("the threads of a write ping-pong never share an address, nor do validated messages") {
  constexpr variant_id ping_pong{test_kind::latency, verb_kind::write, connection_kind::rc};
  const settings chosen = settings_for(
      ping_pong, {.threads = 2, .working_set_bytes = 8192, .access = access_pattern::zipf}, 4);
  const request_drawer drawer(ping_pong, chosen, 64);
  const std::vector<drawn_request> drawn = drawer.draw_rings();
  for (std::size_t i = 0; i < drawn.size(); i += 7)
    REQUIRE((drawn[i].offset < 4096) == (i < drawn.size() / 2));

  std::set<std::uint64_t> offsets;
  for (const drawn_request each : drawer.draw_batch(5, 32, {})) offsets.insert(each.offset);
  CHECK(offsets.size() == 128);
}

TEST_CASE("a request that is overtaken by many others keeps its own due time") {
  std::array<histogram, 2> by_class;
  request_timer timer(1, 4, true, by_class);
  const auto post = [&](ticks due, std::size_t which) {
    ibv_wc completion{};
    completion.wr_id = timer.take_ticket(0, due) | request_id::with(request_id::class_index, which);
    timer.note_posted(0, 1);
    return completion;
  };
  const auto complete = [&](const ibv_wc& completion, ticks time) {
    std::span rest(&completion, 1);
    timer.record_run(rest, time);
  };
  const ibv_wc slow = post(100, 1);
  for (ticks due = 200; due < 300; due += 10) complete(post(due, 0), due + 5);
  complete(slow, 1000);
  CHECK(by_class[0].count() == 10);
  CHECK(by_class[0].max() == 5);
  CHECK(by_class[1].min() == 900);
}

TEST_CASE("a sweep steps up to the highest rate, and bisects above the last step within the SLO") {
  const auto last_three = [](std::vector<double> shares) {
    REQUIRE(shares.size() == 14);
    for (double& share : shares) share = std::round(share * 1e4) / 1e4;
    return std::vector(shares.end() - 3, shares.end());
  };
  CHECK(last_three(shares_tried(0.63)) == std::vector{0.65, 0.625, 0.6375});
  CHECK(last_three(shares_tried(0.63, 0.2)) == std::vector{0.65, 0.625, 0.6375});
  CHECK(last_three(shares_tried(0.03)) == std::vector{0.05, 0.025, 0.0375});
  CHECK(shares_tried(1) == std::vector{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0});
}

TEST_CASE("an SLO is not met by too few samples, by an overload, or by only some rounds") {
  const auto meets = [](std::uint64_t samples, bool overloaded) {
    histogram times;
    times.record(900, samples);
    load_figures load{.overloaded = overloaded};
    judge_slo({99.9, 1}, times, 0, timebase(1), load);
    return load.meets_slo.value();
  };
  CHECK(meets(1000, false));
  CHECK_FALSE(meets(999, false));
  CHECK_FALSE(meets(1000, true));

  result run;
  const auto add = [&](std::uint32_t round, double per_s, bool met) {
    row& added = run.rows.emplace_back();
    added.round = round;
    added.load = {.offered_per_s = per_s, .meets_slo = met};
  };
  add(1, 500, true);
  add(1, 600, false);
  add(2, 400, true);
  add(2, 300, true);
  CHECK(highest_load_within_slo(run) == 400);
  add(3, 100, false);
  CHECK_FALSE(highest_load_within_slo(run));
}

}  // namespace requests_test
