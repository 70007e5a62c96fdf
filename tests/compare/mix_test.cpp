// Reads, compares and follows made-up results of verbench mix.

#include "results/model/mix.hpp"

#include <cmath>
#include <random>

#include <doctest/doctest.h>

#include "compare/made_up_mix.hpp"
#include "compare/samples.hpp"
#include "results/comparison/comparison.hpp"
#include "results/comparison/json.hpp"
#include "results/comparison/trend/trend.hpp"

namespace made_up_mix {
namespace {

using namespace verbench::tools::results;
using support::has;
using names = std::vector<std::string>;

constexpr const char* a_probe = R"("read:8")";

struct compared {
  compared(saved_result before, saved_result now, const criteria& chosen = {})
      : older(std::move(before)),
        newer(std::move(now)),
        found(compare_results(older, newer, chosen)) {}
  compared(const run& before, const run& now, const criteria& chosen = {})
      : compared(before.saved(), now.saved(), chosen) {}

  /// Such as "read:64 at 50% median_us".
  [[nodiscard]] names rows(change_verdict wanted) const {
    names all;
    for (const compared_row& row : found.tests->rows()) {
      if (row.found.verdict == wanted)
        all.push_back(fmt::format("{} {}", row.mix->part, info_of(row.samples.which).key));
    }
    return all;
  }
  [[nodiscard]] names worse() const { return rows(change_verdict::worse); }

  saved_result older;
  saved_result newer;
  comparison_outcome found;
};

run at_fixed_load(step only) { return {.rounds = {{only}}, .load = "500000"}; }

void overload_from(steps& rows, std::size_t first) {
  const double most = rows[first - 1].per_s * 1.05;
  for (std::size_t i = first; i < rows.size(); ++i) {
    rows[i].overloaded = true;
    rows[i].per_s = most;
    rows[i].us = 9000;
  }
}

TEST_CASE("a step of a sweep is not a round") {
  const saved_result saved = run{{sweep(1e6), sweep(2e6)}}.saved();
  REQUIRE(saved.tests.size() == 1);
  const saved_test& test = saved.tests[0];
  CHECK(test.name == "mix RC read:64:90,write:4096:10, load sweep");
  CHECK(test.program == "verbench mix");
  REQUIRE(test.measurements.size() == 2);
  CHECK(test.measurements[1][figure::messages_per_s] == 2e6);
  CHECK(test.measurements[1][figure::median_us] == 125);
  CHECK(test.measurements[1].shares_connection);

  const std::vector<mix_part> parts = parts_of(*test.mix);
  REQUIRE(parts.size() == 12 * 3);
  const mix_part& writes = parts[(5 * 3) + 2];
  CHECK(writes.first().part == "write:4096 at 50%");
  REQUIRE(writes.rounds.size() == 2);
  CHECK((*writes.rounds[1])[figure::messages_per_s] == 100000);
  CHECK((*writes.rounds[1])[figure::gbps].value() == doctest::Approx(3.2768));
  CHECK((*writes.rounds[1])[figure::p99_us] == 48);
}

TEST_CASE("a sweep whose steps do not say their load is refused") {
  CHECK(samples::refusal_to_read(run{{{closed_loop(1e6), closed_loop(1e5)}}}.json()) ==
        has("rows[1].load is null"));
  CHECK(samples::refusal_to_read(run{{{closed_loop(1e6), at_rate(1e5, 2)}}}.json()) ==
        has("rows[1].load.share_of_highest is null"));
}

TEST_CASE("each finished round has the highest load that met the SLO") {
  run made{.rounds = {sweep(), sweep(), sweep()}, .slo_us = 20};
  made.rounds[0].push_back(
      {.per_s = 625000, .us = 5, .offered_per_s = 625000, .share = 0.625, .refines = true});
  for (step& row : made.rounds[2]) row.us *= 10;
  const saved_test test = made.saved().tests[0];
  CHECK(test.measurements.at(0)[figure::slo_load_per_s] == 625000);
  CHECK(test.measurements.at(1)[figure::slo_load_per_s] == 600000);
  CHECK(test.measurements.at(2)[figure::slo_load_per_s] == 0);

  made.rounds[2].resize(3);
  made.status = "interrupted";
  CHECK(slo_load_of(*made.saved().tests[0].mix) == 600000);
}

TEST_CASE("a suite's rounds of a mix are separate connections of one test") {
  const saved_result saved = suite_of({run{{sweep(1e6)}}, run{{sweep(2e6)}}});
  REQUIRE(saved.tests.size() == 1);
  CHECK(saved.tests[0].name == "storage");
  const mix_part half = parts_of(*saved.tests[0].mix).at(15);
  REQUIRE(half.rounds.size() == 2);
  CHECK(half.rounds[1]->load->per_s == 1e6);
  CHECK(half.rounds[1]->round == 2);
  CHECK_FALSE(half.rounds[1]->shares_connection);
  CHECK(suite_of({}).tests[0].program == "verbench mix");
}

TEST_CASE("another mix, load or probe is another test, even under the same name") {
  const run base = at_fixed_load(at_rate(5e5, 4));
  std::vector<run> others(5, base);
  others[0].mix = R"("write:64:90,write:4096:10")";
  others[1].load = "500001";
  others[2].probe = a_probe;
  others[3].more_options = R"(,"arrivals":"fixed")";
  others[4] = {{sweep()}};
  for (const run& other : others) {
    CHECK(samples::refusal_of([&] { compared(base, other); }) == has("no test is in both"));
    CHECK(
        samples::refusal_of([&] { compared(suite_of({base}), suite_of({other})); }) ==
        has("storage runs other requests now (mix RC read:64:90,write:4096:10, load 500000/s -> "));
  }
  run same = base;
  same.load = "500000.0";
  CHECK(compared(suite_of({base}), same.saved()).rows(change_verdict::same).size() == 3 * 2);
}

TEST_CASE("a mix that fails before it has options fails now") {
  const std::string failed =
      R"({"schema":1,"status":"failed","error":{"cause":"no answer","exit_code":1},"options":null,)"
      R"("variant":{"test":"bandwidth","verb":"mix","connection":"RC"},"rows":[]})";
  CHECK(compared(run{{sweep()}}.saved(), samples::parsed(failed)).found.text ==
        has("mix RC: fails now"));
}

TEST_CASE("options that are null do not differ from those that an older file lacks") {
  const std::string older = samples::text_of("write_bw-0.1.0.json");
  const auto with = [&](const std::string& keys) {
    const saved_result newer =
        samples::parsed(samples::replaced(older, R"("margin_s")", keys + R"(,"margin_s")"));
    return option_differences(*compared(samples::parsed(older), newer).found.tests).size();
  };
  CHECK(with(R"("sges":null,"access":null,"mix":null)") == 0);
  CHECK(with(R"("sges":4,"access":null)") == 1);
}

TEST_CASE("at a fixed load, each class and the probe are judged alone") {
  run older = at_fixed_load(at_rate(5e5, 4));
  older.probe = a_probe;
  run newer = older;
  step& row = newer.rounds[0][0];
  SUBCASE("a class") {
    row.write_factor = 1.5;
    CHECK(compared(older, newer).worse() == names{"write:4096 median_us", "write:4096 p99_us"});
    row.write_factor = 3;
    CHECK(compared(older, newer, {.figures = {figure::p99_9_us}}).worse() ==
          names{"write:4096 p99_9_us"});
  }
  SUBCASE("the probe") {
    row.probe_factor = 1.2;
    CHECK(compared(older, newer).worse() == names{"probe read:8 median_us"});
    CHECK(compared(older, newer, {.tolerance_percent = 10}).worse().size() == 2);
  }
  SUBCASE("a tail alone") {
    row.tail_factor = 1.9;
    CHECK(compared(older, newer).found.verdict() == overall_verdict::unclear);
    CHECK(compared(older, newer, {.tolerance_percent = 50}).worse().size() == 4);
    row.tail_factor = 2.1;
    CHECK(compared(older, newer).worse().size() == 4);
  }
  SUBCASE("waits for a CPU, which explain a tail of milliseconds but no such median") {
    row.tail_factor = 300;
    row.waiting_share = 0.002;
    CHECK(compared(older, newer).worse().size() == 4);
    row.waiting_share = 0.02;
    CHECK(compared(older, newer).found.verdict() == overall_verdict::unclear);
    row.write_factor = 300;
    CHECK(compared(older, newer).worse() == names{"write:4096 median_us"});
  }
  SUBCASE("a probe that never completes") {
    row.probe_factor = 0;
    const compared both(older, newer);
    CHECK(both.found.verdict() == overall_verdict::regressed);
    CHECK(both.found.text == has("has no figure now for probe read:8"));
  }
}

TEST_CASE("a fixed load that was carried and is overloaded now is a regression") {
  const run older = at_fixed_load(at_rate(5e5, 4));
  const run newer =
      at_fixed_load({.per_s = 4.9e5, .us = 9000, .offered_per_s = 5e5, .overloaded = true});
  const compared both(older, newer);
  CHECK(both.worse() == names{"all requests messages_per_s"});
  CHECK(both.found.text == has("is overloaded now at 500000 requests/s"));

  // Overloaded in both, the rate counts and the latency does not.
  run later = newer;
  later.rounds[0][0].us = 90000;
  CHECK(compared(newer, later).found.verdict() == overall_verdict::no_regression);
  later.rounds[0][0].per_s = 4e5;
  CHECK(compared(newer, later).worse() == names{"all requests messages_per_s"});
}

TEST_CASE("a sweep is judged by its highest rate and by the load that meets its SLO") {
  const run older{.rounds = {sweep()}, .slo_us = 20};
  run newer = older;
  newer.rounds = {sweep(8e5)};
  CHECK(compared(older, newer).worse() ==
        names{"all requests in a closed loop messages_per_s", "SLO p99=20us slo_load_per_s"});

  newer = older;
  newer.rounds[0][6].tail_factor = 1.1;
  CHECK(compared(older, newer).worse() == names{"SLO p99=20us slo_load_per_s"});

  for (step& row : newer.rounds[0]) row.tail_factor = row.share > 0.1 ? 300 : 1;
  for (step& row : newer.rounds[0]) row.waiting_share = 0.06;
  CHECK(compared(older, newer).found.verdict() == overall_verdict::unclear);

  newer = older;
  newer.slo_us = 100;
  CHECK(compared(older, newer).found.text == has("has no figure now for SLO p99=20us"));
}

TEST_CASE("a slower sweep takes a line for each curve, and its JSON has every step") {
  const run older{.rounds = {sweep()}, .probe = a_probe};
  run newer = older;
  for (step& row : newer.rounds[0]) row.write_factor = 2;
  newer.rounds[0][3].write_factor = 2.1;
  const compared both(older, newer);
  CHECK(both.worse().size() == 9 * 2);
  const names lines = support::lines(both.found.text);
  const auto count = [&](std::string_view part) {
    return std::ranges::count_if(lines,
                                 [&](const auto& line) { return support::contains(line, part); });
  };
  CHECK(count("(9 of 9 steps)") == 4 * 2);
  CHECK(count("REGRESSED") == 2);
  CHECK(count("  write:4096 at 30% (9 of 9 steps)") == 2);
  CHECK(as_json(both.found, {}) == has(R"("part":"write:4096 at 80%","share_of_highest":0.8)"));
}

TEST_CASE("what is noise in a sweep is no regression") {
  run older{{sweep()}};
  older.rounds[0].push_back(
      {.per_s = 5e5, .us = 4, .offered_per_s = 5e5, .share = 0.5, .refines = true});
  run newer = older;
  steps& rows = newer.rounds[0];
  overall_verdict expected = overall_verdict::no_regression;
  SUBCASE("a refining row") { rows.back().us *= 50; }
  SUBCASE("the latency of the closed loop, and near 100%") {
    for (const std::size_t at : {0U, 10U, 11U}) rows[at].us *= 50;
  }
  SUBCASE("an overload near 100%") { overload_from(rows, 9); }
  SUBCASE("one slow step") {
    rows[4].us *= 3;
    expected = overall_verdict::unclear;
  }
  SUBCASE("one overloaded step below others that were carried") {
    rows[4].overloaded = true;
    expected = overall_verdict::unclear;
  }
  SUBCASE("overloads on a busy host") {
    overload_from(rows, 6);
    for (step& row : rows) row.waiting_share = 0.3;
    expected = overall_verdict::unclear;
  }
  SUBCASE("the same curve at higher loads") {
    for (step& row : rows) {
      row.per_s *= 1.1;
      row.offered_per_s *= 1.1;
      if (row.share > 0 && row.share < 0.91) row.us = 2 / (1 - (row.share * 1.1));
    }
    expected = overall_verdict::unclear;
  }
  CHECK(compared(older, newer).found.verdict() == expected);
}

TEST_CASE("what is real in a sweep is a regression") {
  const run older{{sweep()}};
  run newer = older;
  steps& rows = newer.rounds[0];
  SUBCASE("two slow steps") {
    rows[8].tail_factor = rows[9].tail_factor = 2;
    CHECK(compared(older, newer).worse().size() == 2 * 3);
  }
  SUBCASE("a lost load") {
    overload_from(rows, 7);
    CHECK(compared(older, newer).found.text == has("is overloaded now at 700000 requests/s"));
  }
  SUBCASE("twice the latency, beside a higher rate") {
    rows = sweep(1.1e6);
    for (step& row : rows) row.us *= 2;
    CHECK(compared(older, newer).found.verdict() == overall_verdict::regressed);
  }
  SUBCASE("one slow step in every round") {
    rows[4].write_factor = 2;
    CHECK(compared(suite_of({older, older, older}), suite_of({newer, newer, newer})).worse() ==
          names{"write:4096 at 40% median_us", "write:4096 at 40% p99_us"});
  }
}

TEST_CASE("noisy sweeps of one round seldom raise an alarm, and still show twice the latency") {
  std::mt19937 random(1);
  std::normal_distribution<double> noise;
  const auto noisy = [&](double factor) {
    run made{{sweep()}};
    for (step& row : made.rounds[0]) {
      row.us *= factor * std::exp(0.05 * noise(random));
      row.write_factor = std::exp(0.05 * noise(random));
      row.tail_factor = std::exp(0.25 * noise(random));
    }
    return made.saved();
  };
  const auto alarms = [&](double factor, int trials) {
    int count = 0;
    for (int i = 0; i < trials; ++i)
      count += compared(noisy(1), noisy(factor)).found.regressed.empty() ? 0 : 1;
    return count;
  };
  const int false_alarms = alarms(1, 200);
  MESSAGE("false alarms in 200: ", false_alarms);
  CHECK(false_alarms <= 16);
  CHECK(alarms(2, 20) == 20);
}

std::vector<saved_result> eight_days(const run& before, const run& from_day_5) {
  std::vector<saved_result> days;
  for (int day = 1; day <= 8; ++day) {
    run made = day < 5 ? before : from_day_5;
    made.day = day;
    days.push_back(made.saved(std::to_string(day)));
  }
  return days;
}

TEST_CASE("a trend follows each class of a sweep at half of the highest rate") {
  const run before{{sweep()}};
  run after = before;
  for (step& row : after.rounds[0]) row.write_factor = 2;
  const std::vector<saved_result> days = eight_days(before, after);
  const test_trend test = find_trends(list_of(days), {}, false).series.at(0).tests.at(0);
  CHECK(test.status == trend_status::worse);
  CHECK(test.rows.size() == 1 + (3 * 2));
  REQUIRE(test.findings.size() == 1);
  CHECK(test.findings[0].run == 4);
  CHECK(test.findings[0].rows.size() == 2);
  for (const shifted_row& each : test.findings[0].rows) {
    CHECK(test.rows[each.row].part == "write:4096 at 50%");
    CHECK(each.moved.found.ratio == doctest::Approx(2));
  }
}

TEST_CASE("a trend does not compare a working set with a run that had none") {
  const run before{.rounds = {{closed_loop(1e6)}}, .load = "null"};
  run after{.rounds = {{closed_loop(5e5)}}, .load = "null"};
  const auto status = [&] {
    const std::vector<saved_result> days = eight_days(before, after);
    return find_trends(list_of(days), {}, false).series.at(0).tests.at(0).status;
  };
  CHECK(status() == trend_status::worse);
  after.more_options = R"(,"working_set_bytes":1048576)";
  CHECK(status() == trend_status::changed);
}

}  // namespace
}  // namespace made_up_mix
