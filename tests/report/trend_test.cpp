// The trend of three or more results, as its report tells it.

#include <algorithm>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compare/made_up_noise.hpp"
#include "made_up.hpp"
#include "page.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

using namespace made_up;
using support::has;

namespace {

namespace report = verbench::tools::report;
namespace results = verbench::tools::results;

/// A run on day `day` of January, from 1.
saved_result run_on(std::size_t day, std::vector<saved_test> tests) {
  saved_result made = suite(std::move(tests), fmt::format("{}.json", day));
  made.started = fmt::format("2026-01-{:02}T02:00:00Z", day);
  made.local = {{"host", "a"}, {"device", "mlx5_0"}, {"kernel", "6.1"}};
  made.peer = {{"host", "b"}, {"device", "mlx5_0"}, {"kernel", "6.1"}};
  return made;
}

files runs_with(const std::vector<double>& gbps) {
  files runs;
  for (const double each : gbps)
    runs.push_back(run_on(runs.size() + 1, {passed("bw", {bandwidth(4096, each)})}));
  return runs;
}

/// A command that passes (P), fails (F), has a known issue (K), is skipped (S) or is absent (-).
files runs_ending(std::string_view outcomes) {
  files runs;
  for (const char each : outcomes) {
    std::vector<saved_test> tests{passed("other")};
    if (each == 'P') tests.push_back(passed("cmd"));
    if (each == 'S') tests.push_back(ended("cmd", verdict::skip, 77, "no program"));
    if (each == 'F' || each == 'K')
      tests.push_back(ended("cmd", verdict::fail, 1, "no route", each == 'K' ? "bug 7" : ""));
    runs.push_back(run_on(runs.size() + 1, tests));
  }
  return runs;
}

report::judgements judged(const files& runs, const results::criteria& chosen = {},
                          bool ignore_hosts = false) {
  return {.trends = results::find_trends(results::list_of(runs), chosen, ignore_hosts)};
}

std::string trend_text(const files& runs, const results::criteria& chosen = {},
                       bool ignore_hosts = false) {
  return markdown_report(report::grouped_results(runs), judged(runs, chosen, ignore_hosts));
}

/// The first cell of the test's row in the table of trends.
std::string status_in(const std::string& text, const std::string& test) {
  const std::size_t end = text.find(" | " + test + " | ");
  REQUIRE(end != std::string::npos);
  const std::size_t start = text.rfind('\n', end) + 3;
  std::string word = text.substr(start, end - start);
  std::erase(word, '*');
  return word;
}

}  // namespace

TEST_CASE("a step is shown at its run by date, with what changed on the hosts") {
  files runs = runs_with({100, 100, 100, 80, 80, 80});
  for (std::size_t run = 3; run < runs.size(); ++run) runs[run].local[2].second = "6.2";
  runs[5].peer[2].second = "6.3";
  std::ranges::rotate(runs, runs.begin() + 4);
  const std::string text = trend_text(runs);
  CHECK(text == has("**WORSE** The trend of 1 test in 6 runs: 1 worse"));
  CHECK(text ==
        has("| run 4, 2026-01-04 | -20.0% at 4 KiB, 100 → 80.0 Gb/s | local kernel 6.1 → 6.2 |"));
  CHECK(text == has("| 6 | 2026-01-06 02:00:00 UTC | 6.json | PASS |  | peer kernel 6.1 → 6.3 |"));
}

TEST_CASE("a test's status says where its figures have ended up") {
  const auto status_of = [](const std::vector<double>& gbps) {
    return status_in(trend_text(runs_with(gbps)), "bw");
  };
  CHECK(status_of({100, 101, 100, 99.5}) == "steady");
  CHECK(status_of({100, 101, 100, 70}) == "WORSE IN LATEST");
  CHECK(status_of({100, 101, 70, 70}) == "WORSE");
  CHECK(status_of({100, 95, 90, 85, 80}) == "WORSE");
  CHECK(status_of({70, 70, 100, 101}) == "better");
  CHECK(status_of({100, 101, 70, 100, 101}) == "one-off");
  CHECK(status_of({100, 100, 100, 70, 70, 100, 100, 100}) == "recovered");
  CHECK(status_of({100, 100, 100, 50, 50, 70, 70, 70}) == "WORSE");
  CHECK(status_of({50, 50, 50, 100, 100, 80, 80, 80}) == "WORSE");
  CHECK(status_of({100, 70, 120, 85, 60, 110}) == "unclear");
  CHECK(trend_text(runs_with({100, 70, 120, 85, 60, 110})) == has("**UNCLEAR**"));
  CHECK(trend_text(runs_with({100, 101, 100})) == has("**STEADY**"));
}

TEST_CASE("a command with no figures has a trend of outcomes") {
  const auto status_of = [](std::string_view outcomes, const results::criteria& chosen = {}) {
    return status_in(trend_text(runs_ending(outcomes), chosen), "cmd");
  };
  CHECK(status_of("PPP") == "steady");
  CHECK(status_of("SSS") == "skipped");
  CHECK(status_of("FFF") == "FAILING");
  CHECK(status_of("--F") == "FAILING");
  CHECK(status_of("KKK") == "known issue");
  CHECK(status_of("PPK") == "changed");
  CHECK(status_of("-PPP") == "changed");
  CHECK(status_of("FPP") == "better");
  CHECK(status_of("PFP") == "one-off");
  CHECK(status_of("PFFP") == "recovered");
  for (const char* worse : {"PPF", "SSF", "PPS", "PP-", "PFS", "FPF"})
    CHECK(status_of(worse) == "WORSE");
  CHECK(status_of("PP-", {.allow_missing = true}) == "changed");

  const std::string text = trend_text(runs_ending("PPFF"));
  CHECK(text == has("| PASS ×2, FAIL ×2 | run 3, 2026-01-03 | PASS → FAIL: no route |"));
  CHECK(text.find("| cmd |") < text.find("| other |"));
}

TEST_CASE("the short form keeps a change that a busy host can explain") {
  files runs = runs_with({100, 100, 100, 80});
  runs.back().tests.front().measurements.front().disturbance = 0.2;
  report::judgements brief = judged(runs);
  brief.is_short = true;
  CHECK(status_in(markdown_report(report::grouped_results(runs), brief), "bw") == "unclear");
}

TEST_CASE("a run that was cut short, or was of another suite, does not make a test absent") {
  files runs = runs_ending("PPP-");
  runs.back().finished = false;
  CHECK(status_in(trend_text(runs), "cmd") == "steady");
  runs.back().finished = true;
  runs.back().suite = "storage";
  CHECK(status_in(trend_text(runs), "cmd") == "steady");
}

TEST_CASE("a change on the hosts is not lost in a run that failed before it met the peer") {
  files runs = runs_with({100, 100, 100, 0, 80, 80});
  runs[3].tests = {ended("bw", verdict::fail, 1, "refused")};
  runs[3].peer.clear();
  runs[4].peer[2].second = runs[5].peer[2].second = "6.2";
  const std::string text = trend_text(runs);
  CHECK(text == has("| run 4, 2026-01-04 | FAIL in this run only: refused | nothing recorded |"));
  CHECK(text ==
        has("| run 5, 2026-01-05 | -20.0% at 4 KiB, 100 → 80.0 Gb/s | peer kernel 6.1 → 6.2 |"));
}

TEST_CASE("other hosts are another series, unless hosts are ignored") {
  files runs = runs_with({100, 100, 100, 50, 50, 50, 10});
  for (std::size_t run = 3; run < 6; ++run) runs[run].peer[0].second = "c";
  runs[6].local[1].second = "mlx5_1";
  const std::string text = trend_text(runs);
  CHECK(text == has("2 steady"));
  CHECK(text == has("a mlx5_0 ↔ c mlx5_0: 3 runs, from 2026-01-04 to 2026-01-06"));
  CHECK(text == has("No trend for 7.json."));
  CHECK(trend_text(runs, {}, true) == has("100 → 50.0 Gb/s | peer host b → c |"));
}

TEST_CASE("another workload is not a change of the figures, but another MTU can explain one") {
  const auto with_option = [](const std::string& key) {
    files runs = runs_with({100, 100, 100, 50, 50, 50});
    for (std::size_t run = 0; run < runs.size(); ++run)
      runs[run].tests[0].options = {{key, run < 3 ? "4096" : "1024"}};
    return trend_text(runs);
  };
  CHECK(status_in(with_option("tx_depth"), "bw") == "changed");
  CHECK(with_option("tx_depth") == has("same settings | tx_depth 4096 → 1024 |"));
  CHECK(with_option("mtu_bytes") == has("100 → 50.0 Gb/s | mtu_bytes 4096 → 1024 |"));
}

TEST_CASE("runs with no date, or with one date, keep their order and say so") {
  files runs = runs_with({100, 100, 50, 50});
  for (saved_result& each : runs) each.started = "2026-01-01T00:00:00Z";
  CHECK(trend_text(runs) == has("Runs with the same start time, such as 1.json and 2.json"));
  CHECK(status_in(trend_text(runs), "bw") == "WORSE");
  for (saved_result& each : runs) each.started.clear();
  CHECK(trend_text(runs) == has("1.json and 3 other files have no date"));
  CHECK(trend_text(runs) == has("| run 3, 3.json | -50.0%"));

  files mixed = runs_with({100, 100, 100, 50});
  mixed.back().started = "yesterday";
  CHECK(status_in(trend_text(mixed), "bw") == "steady");
  CHECK(trend_text(mixed) == has("No trend for 4.json."));
}

TEST_CASE("the sizes of a test that move together are one change") {
  const auto findings_with = [](const auto& level) {
    noise_source source;
    files runs;
    for (std::size_t day = 1; day <= 30; ++day) {
      std::vector<measurement> rows;
      for (std::uint64_t size = 1; size <= 512; size *= 2)
        rows.push_back(bandwidth(size, level(day) * (1 + (0.02 * source.normal()))));
      runs.push_back(run_on(day, {passed("bw", rows)}));
    }
    return judged(runs).trends.series.at(0).tests.at(0).findings;
  };
  const auto step = findings_with([](std::size_t day) { return day < 18 ? 100 : 94; });
  REQUIRE(step.size() == 1);
  CHECK(step[0].first == 17);
  CHECK(step[0].last == 17);
  CHECK(step[0].rows.size() >= 9);
  const auto drift =
      findings_with([](std::size_t day) { return 100 - (static_cast<double>(day) / 2); });
  REQUIRE(drift.size() == 1);
  CHECK(drift[0].kind == results::shift_kind::drift);
  CHECK(drift[0].last - drift[0].first >= 20);
}

TEST_CASE("the chart of a trend has each run's figure, and marks the change") {
  const files runs = runs_with({100, 101, 99, 80, 81});
  const reading::page page(runs, judged(runs));
  const std::string svg = "//section[@id='by-date']//svg[@aria-label='bw']";
  CHECK(page.text(svg + "/g[last()]/path[4]/title") ==
        "gbps at 4 KiB, run 4, 2026-01-04: 80.0 Gb/s");
  const auto place = [&](int run) {
    const std::string both = page.text(fmt::format("{}/g[last()]/path[{}]/@transform", svg, run));
    return support::words(both.substr(both.find('(') + 1));
  };
  const reading::ruler upward(page, svg, "y");
  CHECK(upward.value_at(std::stod(place(2)[1])) == doctest::Approx(101).epsilon(0.001));
  CHECK(upward.value_at(std::stod(place(4)[1])) == doctest::Approx(80).epsilon(0.001));
  CHECK(page.text(svg + "/line[@class='moment']/@x1") == place(4)[0]);
  CHECK(page.text("//section[@id='trend']//a/@href") == "#trend-1");
  CHECK(page.count("//*[@id='trend-1']") == 1);
}

TEST_CASE("names in a trend and in a comparison stay text") {
  const std::string name = "<i>x</i>|&\n";
  files runs = runs_with({100, 100, 50, 50});
  for (std::size_t run = 0; run < runs.size(); ++run) {
    runs[run].source = name + std::to_string(run);
    runs[run].started.clear();
    runs[run].tests[0].name = name;
    runs[run].tests.push_back(run < 2 ? passed(name + '2')
                                      : ended(name + '2', verdict::fail, 1, name));
    runs[run].local = {{"host", name}, {name, name + std::to_string(run)}};
  }
  report::judgements both = judged(runs);
  both.baseline.emplace(runs.front(), runs.back(), results::criteria{});
  const reading::page page(runs, both);
  CHECK(page.count("//i") == 0);
  CHECK(page.text("//section[@id='trend']") == has("<i>x</i>"));
  CHECK(page.text("//section[@id='comparison']") == has("<i>x</i>"));
  CHECK_FALSE(support::contains(markdown_report(report::grouped_results(runs), both), "<i>x</i>|"));
}
