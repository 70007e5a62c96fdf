// A report of verbench mix. made_up_mix.hpp gives the figures that these tests expect.

#include <map>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compare/made_up_mix.hpp"
#include "page.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

namespace made_up_mix {
namespace {

namespace report = verbench::tools::report;
using made_up::files;
using reading::chart;
using reading::page;
using reading::spot;
using reading::texts;
using support::has;

doctest::Approx near(double value) { return doctest::Approx(value).epsilon(0.006); }

run sweep_with_slo() {
  run made{.rounds = {sweep()}, .probe = R"("read:8")", .slo_us = 20};
  made.rounds[0].push_back(
      {.per_s = 625000, .us = 5, .offered_per_s = 625000, .share = 0.625, .refines = true});
  return made;
}

std::string markdown_of(const files& saved) {
  return markdown_report(report::grouped_results(saved));
}

/// The fields of each line by their keys. No field that these tests read has a comma.
std::vector<std::map<std::string, std::string>> records_in(const std::string& csv) {
  std::vector<texts> lines;
  for (const std::string& line : support::lines(csv)) {
    texts& fields = lines.emplace_back(1);
    bool is_quoted = false;
    for (const char each : line) {
      if (each == '"') {
        is_quoted = !is_quoted;
      } else if (each == ',' && !is_quoted) {
        fields.emplace_back();
      } else {
        fields.back() += each;
      }
    }
  }
  std::vector<std::map<std::string, std::string>> records(lines.size() - 1);
  for (std::size_t at = 1; at < lines.size(); ++at) {
    REQUIRE(lines[at].size() == lines[0].size());
    for (std::size_t i = 0; i < lines[0].size(); ++i) records[at - 1][lines[0][i]] = lines[at][i];
  }
  return records;
}

TEST_CASE("a sweep is drawn against its achieved rate, without the closed loop or an overload") {
  run made = sweep_with_slo();
  made.rounds[0][5].per_s = 480000;
  const page whole({made.saved()});
  const chart drawn(whole, "Latency under load");
  CHECK(drawn.legend() == texts{"p50", "p99", "p99.9", "SLO p99=20us"});
  for (const auto& [line, factor] : {std::pair{1, 1.0}, {2, 3.0}, {3, 5.0}}) {
    const std::vector<spot> points = drawn.curve(line);
    REQUIRE(points.size() == 10);
    CHECK(points[4].x == near(480000));
    CHECK(points[4].y == near(5 * factor));
    CHECK(points[9].x == near(950000));
    CHECK(points[9].y == near(50 * factor));
  }
  CHECK(drawn.along("y", "line[@class='reference']/@y1").at(0) == near(20));
  const std::vector<double> marks = drawn.along("x", "line[@class='moment']/@x1");
  CHECK(marks.at(0) == near(625000));
  CHECK(marks.at(1) == near(1e6));
  CHECK(whole.text("//figcaption") == has("left out: overloaded rounds at 100%"));
  CHECK(whole.text("//section[@id='results']") ==
        has("1,000,000 requests/s; SLO p99=20us met up to 625,000 requests/s"));

  const chart classes(whole, "p99 of each class under load");
  CHECK(classes.legend() == texts{"read:64", "write:4096", "probe read:8"});
  CHECK(classes.curve(2).at(4).x == near(480000));
  CHECK(classes.curve(2).at(4).y == near(48));

  const chart tails(whole, "Latency distribution");
  CHECK(tails.legend() ==
        texts{"read:64 at 50%", "write:4096 at 50%", "probe read:8 at 50%", "idle probe read:8"});
  CHECK(tails.markers(2).at(0).y == near(16));
  CHECK(tails.markers(2).back().y == near(80));
}

TEST_CASE("a step's point leaves out its overloaded rounds") {
  run made{{sweep(), sweep()}};
  made.rounds[1][9] = {
      .per_s = 7e5, .us = 9000, .offered_per_s = 9e5, .share = 0.9, .overloaded = true};
  const files saved{made.saved()};
  const page whole(saved);
  const spot point = chart(whole, "Latency under load").curve(1).at(8);
  CHECK(point.x == near(9e5));
  CHECK(point.y == near(25));
  CHECK(markdown_of(saved) ==
        has("| 25.0 | 75.0 | 125 | 125 | 700 | overloaded in 1 of 2 rounds |"));
}

TEST_CASE("the sweeps of several files share a chart for each percentile") {
  run slower{{sweep(5e5)}};
  for (step& row : slower.rounds[0]) row.us *= 2;
  const page whole({sweep_with_slo().saved("a.json"), [&] {
                      slower.probe = R"("read:8")";
                      return slower.saved("b.json");
                    }()});
  const chart drawn(whole, "Latency under load, p99");
  CHECK(drawn.legend() == texts{"A: a.json", "B: b.json", "SLO p99=20us"});
  CHECK(drawn.curve(1).at(4).x == near(5e5));
  CHECK(drawn.curve(1).at(4).y == near(15));
  CHECK(drawn.curve(2).at(4).x == near(2.5e5));
  CHECK(drawn.curve(2).at(4).y == near(30));
  CHECK(chart(whole, "Latency under load, p50").legend().size() == 2);
  CHECK(chart(whole, "Latency distribution of write:4096").markers(2).at(0).y == near(32));
}

TEST_CASE("the tables have each step, each class, and the probe beside its idle figure") {
  const std::string text = markdown_of({sweep_with_slo().saved()});
  CHECK(text ==
        has("| 50% | 500,000 | 500,000 | 1.87 | 5.00 | 15.0 | 25.0 | 25.0 | 15.0 | met |  |  |\n"));
  CHECK(text == has("| met |  |  |\n| 62.5%, refining | 625,000 |"));
  CHECK(text ==
        has("| 100% | 1,000,000 | 970,000 | 3.63 |  |  |  |  |  | missed | 700 | overloaded |\n"));
  CHECK(text ==
        has("| 50% | write:4096 | 10 | 50,000 | 1.64 | 16.0 | 48.0 | 80.0 | 80.0 |  |  |  |  |\n"));
  CHECK(text == has("| 50% | probe read:8 |  |  |  | 2.00 | 6.00 | 10.0 | 10.0 | 0.800 | 2.40 | "
                    "4.00 |  |\n"));
}

TEST_CASE("a mix in a suite is one test, and stays out of the charts against size") {
  made_up::saved_result saved = suite_of({run{.rounds = {{at_rate(5e5, 4)}}, .load = "500000"}});
  saved.tests.push_back(made_up::passed("lat", {made_up::latency(2, 1)}));
  const page whole({saved});
  CHECK(whole.text("//div[contains(@class, 'verdict')]") == has("2 tests: 2 passed"));
  CHECK(whole.text("//section[@id='results']") == has("15.0 µs p99 at 500,000 requests/s"));
  CHECK(whole.count("//section[@id='overview']") == 0);
  CHECK(whole.count("//article[@id='test-1']//figure") == 1);
}

TEST_CASE("CSV has a line for each part of each round, with the verdict on that part") {
  const run older = sweep_with_slo();
  run newer = older;
  for (step& row : newer.rounds[0]) row.write_factor = 2;
  files saved{suite_of({older}), suite_of({older, newer, newer})};
  saved[1].tests.push_back(made_up::passed("lat", {made_up::latency(2, 1)}));
  saved[1].tests.push_back(made_up::passed("command"));
  const report::judgements judged{.baseline = report::baseline_comparison(saved[0], saved[1], {})};
  const auto records = records_in(csv_report(report::grouped_results(saved), judged));
  CHECK(records.size() == (4 * ((13 * 4) + 2)) + 2);
  const auto in_round_3 = [&](const std::string& part) {
    const auto found = std::ranges::find_if(records, [&](const auto& each) {
      return each.at("part") == part && each.at("round") == "3";
    });
    REQUIRE(found != records.end());
    return *found;
  };
  const auto writes = in_round_3("write:4096 at 50%");
  CHECK(writes.at("size_bytes") == "4096");
  CHECK(writes.at("median_us") == "32");
  CHECK(writes.at("offered_per_s") == "500000");
  CHECK(writes.at("share_of_highest") == "0.5");
  CHECK(writes.at("row_verdict") == "REGRESSED; REGRESSED");
  CHECK(in_round_3("read:64 at 50%").at("row_verdict") == "same; same");
  CHECK(in_round_3("all requests at 100%").at("overloaded") == "true");
  CHECK(in_round_3("idle probe read:8").at("median_us") == "0.8");
  CHECK(in_round_3("SLO p99=20us").at("slo_load_per_s") == "625000");

  const files no_mix{made_up::suite({made_up::passed("command")})};
  CHECK(csv_report(report::grouped_results(no_mix)) ==
        has(",network_p99_us,source_memory,target_memory\n"));
}

TEST_CASE("the names of a mix stay text") {
  run made = sweep_with_slo();
  made.mix = R"("<b>mix</b>")";
  made.read_verb = "=<script>|";
  const files saved{made.saved()};
  const page whole(saved);
  CHECK(whole.count("//script | //h3/b") == 0);
  CHECK(whole.text("//section[@id='charts']") == has("=<script>|:64 at 50%"));
  CHECK_FALSE(support::contains(markdown_of(saved), "<script>|"));
  CHECK(records_in(csv_report(report::grouped_results(saved))).at(1).at("requests") ==
        "'=<script>|:64");
}

}  // namespace
}  // namespace made_up_mix
