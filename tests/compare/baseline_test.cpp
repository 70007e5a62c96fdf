// Which tests are compared, and what is said of them.

#include <string>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "compare/samples.hpp"
#include "results/comparison/compare.hpp"

using namespace verbench::tools::results;
using namespace verbench::tools::results;
using namespace samples;
using support::has;

namespace {

using name_list = std::vector<std::string>;

const criteria lenient{.allow_missing = true};

saved_test latency_test(const std::string& name, double median_us) {
  saved_test test;
  test.name = name;
  test.program = "ib_read_lat";
  test.connection = "RC";
  measurement& row = test.measurements.emplace_back(measurement{2, 1000});
  row[figure::median_us] = median_us;
  row[figure::mean_us] = 2 * median_us;
  row[figure::p99_us] = 9;
  return test;
}

saved_test ended_as(verdict outcome, const std::string& name, const std::string& known_issue = {}) {
  saved_test test;
  test.name = name;
  test.outcome = outcome;
  test.reason = outcome == verdict::pass ? "" : "no route";
  test.known_issue = known_issue;
  return test;
}

saved_result suite_of(std::vector<saved_test> tests) {
  saved_result made;
  made.kind = origin::suite;
  made.tests = std::move(tests);
  return made;
}

comparison_outcome compare_suites(std::vector<saved_test> older, std::vector<saved_test> newer,
                                  const criteria& chosen = {}) {
  return compare_results(suite_of(std::move(older)), suite_of(std::move(newer)), chosen);
}

}  // namespace

TEST_CASE("a latency that goes from 1 us to 10 is a regression, and the reverse is not") {
  const comparison_outcome found = compare_suites({latency_test("a", 1), latency_test("b", 10)},
                                                  {latency_test("b", 1), latency_test("a", 10)});
  CHECK(found.regressed == name_list{"a"});
  CHECK(found.text == has("median_us       1.000       10.00   +900.0%"));
  CHECK(found.text == has("2 rows by a tolerance of 10%: a single round"));
  CHECK(found.text == has("1 regression in 2 tests. Rows: 1 worse, 1 improved"));
}

TEST_CASE("the table's columns stay aligned beside a very wide interval") {
  const auto with_rounds = [](double first_us, double second_us) {
    saved_test test = latency_test("wide", first_us);
    test.measurements.push_back(latency_test("wide", second_us).measurements.front());
    return test;
  };
  const std::string text = compare_suites({with_rounds(1, 1.1), latency_test("narrow", 1)},
                                          {with_rounds(30, 33), latency_test("narrow", 1)})
                               .text;
  const auto column_of = [&](const char* word) {
    const std::size_t at = text.find(word);
    REQUIRE(at != std::string::npos);
    return at - text.rfind('\n', at);
  };
  INFO(text);
  CHECK(column_of("  Verdict\n") - column_of("+2900.0%") > std::string("+2900.0%  ").size() + 18);
  CHECK(column_of("  REGRESSED\n") == column_of("  Verdict\n"));
  CHECK(column_of("  same\n") == column_of("  Verdict\n"));
}

TEST_CASE("a new failure is a regression, unless it is a known issue") {
  saved_test slow_and_known = latency_test("slow", 5);
  slow_and_known.outcome = verdict::fail;
  slow_and_known.known_issue = "bug 8";
  const comparison_outcome found = compare_suites(
      {ended_as(verdict::pass, "new"), ended_as(verdict::pass, "known"),
       ended_as(verdict::fail, "old"), ended_as(verdict::pass, "skipped"), latency_test("slow", 1)},
      {ended_as(verdict::fail, "new"), ended_as(verdict::fail, "known", "bug 7"),
       ended_as(verdict::fail, "old"), ended_as(verdict::skip, "skipped"), slow_and_known});
  CHECK(found.regressed == name_list{"new", "skipped"});
  CHECK(found.text == has("known: PASS -> FAIL (no route), a known issue: bug 7"));
  CHECK(found.text == has("old: FAIL (no route) -> FAIL (no route)"));
  CHECK(found.text == has("skipped: PASS -> SKIP"));
}

TEST_CASE("perftest's text is a suite's baseline, where the match is unambiguous") {
  const saved_result text = parsed(text_of("perftest-client.txt"));
  const comparison_outcome found =
      compare_results(text, suite_of({latency_test("reads", 2)}), lenient);
  CHECK(found.regressed == name_list{"reads"});
  CHECK(found.text == has("ib_read_lat RC -> reads"));
  CHECK(found.text == has("mean_us       2.330       4.000"));
  CHECK(found.text == has("Only in OLD:\n  ib_write_bw RC: PASS"));

  const saved_result two = suite_of({latency_test("reads", 2), latency_test("more reads", 2)});
  CHECK(refusal_of([&] { compare_results(text, two, {}); }) == has("no test is in both"));

  // The text has ib_write_bw RC in one direction too.
  saved_result both_ways = parsed(text_of("write_bw-0.1.0.json"));
  both_ways.tests.at(0).name = "duplex";
  CHECK(compare_results(text, both_ways, {}).text == has("RC bidirectional -> duplex"));
}

TEST_CASE("what differs in the environments and the options is said, and safely") {
  const std::string run = text_of("send_lat-0.1.0.json");
  std::string other = replaced(run, R"("firmware": "0.1.0")", R"("firmware": "2\u001b[2J")");
  other = replaced(other, R"("service_level": null)", R"("service_level": 3)");
  saved_result newer = parsed(other);
  newer.tests.at(0).name = "two\nlines";
  const std::string text = compare_results(parsed(run), newer, {}).text;
  CHECK(text == has("differ:\n  local firmware: 0.1.0 -> 2?[2J\n  peer firmware: "));
  CHECK(text == has("differ:\n  service_level: (none) -> 3  [ two?lines ]\n\n"));
  CHECK(!support::contains(text, "two\nlines"));
  CHECK(compare_results(parsed(run), parsed(run), {}).text == has("environments are the same"));
}

TEST_CASE("a chosen figure replaces the headline, and is refused where no row has it") {
  const auto by = [](figure which) {
    return compare_suites({latency_test("a", 1)}, {latency_test("a", 10)}, {{}, {which}});
  };
  CHECK(by(figure::p99_us).regressed.empty());
  CHECK(by(figure::mean_us).regressed == name_list{"a"});
  CHECK(refusal_of([&] { by(figure::gbps); }) == has("--figure gbps is in no row"));
}

TEST_CASE("results with no size in common, or with only skips, cannot be compared") {
  saved_test larger = latency_test("a", 1);
  larger.measurements.at(0).size_bytes = 64;
  CHECK(refusal_of([&] { compare_suites({latency_test("a", 1)}, {larger}); }) ==
        has("same figure at the same size"));
  CHECK(refusal_of([] {
          compare_suites({latency_test("a", 1)}, {ended_as(verdict::skip, "a")}, lenient);
        }) == has("a did not pass: no route"));
  CHECK(refusal_of([] { compare_suites({latency_test("a", 1)}, {}); }) == has("has no tests"));
}

TEST_CASE("an unfinished suite is cut short even if it has every row") {
  const saved_result whole = suite_of({latency_test("a", 1)});
  saved_result killed = whole;
  killed.finished = false;
  CHECK(compare_results(whole, killed, {}).incomplete);
  CHECK(compare_results(whole, killed, {}).text == has("NEW is unfinished"));
  CHECK(!compare_results(killed, whole, {}).incomplete);
}

TEST_CASE(
    "a test or a size that is skipped now, or absent, is a regression unless that is allowed") {
  saved_test sweep = latency_test("sweep", 1);
  sweep.measurements.push_back(sweep.measurements.front());
  sweep.measurements.back().size_bytes = 64;
  const std::vector older{latency_test("xrc", 1), sweep, latency_test("gone", 1),
                          ended_as(verdict::fail, "failed"), ended_as(verdict::skip, "never ran")};
  const std::vector newer{ended_as(verdict::skip, "xrc"), latency_test("sweep", 1)};
  const comparison_outcome found = compare_suites(older, newer);
  CHECK(found.regressed == name_list{"xrc", "sweep", "gone", "failed"});
  CHECK(found.text == has("Regressed:\n  xrc: is skipped now\n  sweep: lacks 64 bytes now\n"
                          "  gone: is absent now\n"));
  CHECK(found.text == has("--allow-missing"));
  CHECK(found.text == has("4 regressions in 5 tests"));

  const comparison_outcome allowed = compare_suites(older, newer, lenient);
  CHECK(allowed.regressed.empty());
  CHECK(allowed.text == has("xrc: PASS -> SKIP"));
  CHECK(allowed.text == has("Only in OLD:\n  gone: PASS"));
  CHECK(compare_suites({older[0]}, {newer[0]}).regressed == name_list{"xrc"});

  // What has not had its turn is not lost.
  saved_result killed = suite_of(newer);
  killed.finished = false;
  CHECK(compare_results(suite_of(older), killed, {}).regressed == name_list{"xrc"});
}

TEST_CASE("a round in which no message fell is a regression, and two such rows are not the same") {
  saved_test twice = latency_test("a", 1);
  twice.measurements.push_back(twice.measurements.front());
  saved_test stalled = twice;
  stalled.measurements.back() = measurement{2, 0};
  const comparison_outcome found = compare_suites({twice}, {stalled}, lenient);
  CHECK(found.regressed == name_list{"a"});
  CHECK(found.text == has("a: no figure now at 2 bytes"));

  saved_test idle = ended_as(verdict::pass, "a");
  idle.measurements.emplace_back(measurement{2, 0})[figure::gbps] = 0;
  CHECK(compare_suites({twice}, {idle}).regressed == name_list{"a"});
  CHECK(refusal_of([&] { compare_suites({idle}, {idle}); }) == has("nothing to compare"));
}

TEST_CASE("outcomes alone pass a suite of commands, but never a benchmark") {
  const saved_test command = ended_as(verdict::pass, "a");
  CHECK(compare_suites({command}, {command}).regressed.empty());
  saved_test no_rows = command;
  no_rows.program = "ib_write_bw";
  CHECK(refusal_of([&] { compare_suites({no_rows}, {no_rows}); }) == has("nothing to compare"));
  CHECK(refusal_of([] {
          compare_suites({latency_test("a", 1)}, {ended_as(verdict::fail, "a", "bug 7")});
        }) == has("nothing to compare"));
}

TEST_CASE("a benchmark that is still running, or was killed, is cut short") {
  const std::string whole = text_of("send_lat-0.1.0.json");
  const comparison_outcome found =
      compare_results(parsed(whole), parsed(replaced(whole, R"("ok")", R"("running")")), {});
  CHECK(found.incomplete);
  CHECK(found.regressed.empty());
  CHECK(found.text == has("PASS -> SKIP (it did not finish)"));
}
