// Points lie where the figures say, going by the labels that a reader would go by.

#include <algorithm>
#include <limits>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "page.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

using namespace made_up;
using namespace reading;
using support::has;

namespace {

/// Places are written to a tenth of a pixel.
doctest::Approx about(double value) { return doctest::Approx(value).epsilon(0.006); }

void check_spots(const std::vector<spot>& found, const std::vector<spot>& expected) {
  REQUIRE(found.size() == expected.size());
  for (std::size_t at = 0; at < found.size(); ++at) {
    CAPTURE(at);
    CHECK(found[at].x == about(expected[at].x));
    CHECK(found[at].y == about(expected[at].y));
  }
}

void check_values(const std::vector<double>& found, const std::vector<double>& expected) {
  REQUIRE(found.size() == expected.size());
  for (std::size_t at = 0; at < found.size(); ++at) CHECK(found[at] == about(expected[at]));
}

constexpr const char* line_rate_y = "line[@class='reference']/@y1";

}  // namespace

TEST_CASE("latency against size has the median and the 99th percentile, in order of size") {
  std::vector rows{latency(1 << 20, 90), latency(2, 1.5), latency(3000, 4)};
  for (measurement& each : rows) each[figure::p99_us] = *each[figure::median_us] * 3;
  const page report({suite({passed("lat", rows)})});
  const chart drawn(report, "Latency against size");
  CHECK(drawn.legend() == texts{"median", "99%"});
  check_spots(drawn.markers(1), {{2, 1.5}, {3000, 4}, {1 << 20, 90}});
  check_spots(drawn.curve(1), {{2, 1.5}, {3000, 4}, {1 << 20, 90}});
  check_spots(drawn.markers(2), {{2, 4.5}, {3000, 12}, {1 << 20, 270}});
  CHECK(report.html() == has("<title>median, 1 MiB: 90.0 µs</title>"));
}

TEST_CASE("bandwidth against size has the line rate, unless that would flatten it") {
  const page fast({suite({passed("bw", {bandwidth(64, 12), bandwidth(65536, 93)}, 200)})});
  const chart drawn(fast, "Bandwidth against size");
  check_spots(drawn.markers(), {{64, 12}, {65536, 93}});
  check_values(drawn.along("y", line_rate_y), {200});

  const page slow({suite({passed("bw", {bandwidth(2, 0.5), bandwidth(8, 2)}, 200)})});
  const chart magnified(slow, "Bandwidth against size");
  check_spots(magnified.markers(), {{2, 0.5}, {8, 2}});
  CHECK(magnified.along("y", line_rate_y).empty());
  CHECK(magnified.legend().back() == "line rate, 200 Gb/s, off the scale");
}

TEST_CASE("rounds are a median within a band, or within whiskers") {
  const page sweep(
      {suite({passed("bw", {bandwidth(64, 10), bandwidth(128, 50), bandwidth(64, 30),
                            bandwidth(128, 90), bandwidth(64, 12), bandwidth(128, 80)})})});
  const chart lines(sweep, "Bandwidth against size");
  check_spots(lines.markers(), {{64, 12}, {128, 80}});
  check_spots(lines.band(), {{64, 30}, {128, 90}, {128, 50}, {64, 10}});

  const page single({suite({passed("bw", {bandwidth(64, 40), bandwidth(64, 60)}, 100)})});
  const chart bars(single, "Bandwidth");
  check_values(bars.bar_ends(), {50});
  check_values(bars.along("x", "line[contains(@class, 'whisker')]/@x1"), {40});
  check_values(bars.along("x", "line[contains(@class, 'whisker')]/@x2"), {60});
  check_values(bars.along("x", "line[@class='reference']/@x1"), {100});
}

TEST_CASE("the tail axis has each percentile by nearest rank, over all rounds") {
  std::vector rounds{latency(2, 1), latency(2, 2)};
  rounds[0].histogram = {{1, 5000}, {40, 9}, {900, 1}};
  rounds[1].histogram = {{2, 4000}, {5, 900}, {20, 90}, {5000, 0}};
  const page report({suite({passed("lat", rounds)})});
  check_spots(chart(report, "Latency distribution").markers(),
              {{2, 1}, {10, 2}, {100, 5}, {1000, 20}, {10000, 40}, {20000, 900}});
}

TEST_CASE("without a histogram, the tail has the table's percentiles") {
  measurement printed = latency(2, 1.2);
  printed[figure::p99_us] = 3;
  printed[figure::p99_9_us] = 7;
  const page report({suite({passed("lat", {printed})})});
  check_spots(chart(report, "Latency distribution").curve(), {{2, 1.2}, {100, 3}, {1000, 7}});
  CHECK(report.html() == has("no histogram"));
}

TEST_CASE("bandwidth over time follows the intervals, against one direction's line rate") {
  saved_test test = passed("bw", {bandwidth(125'000, 120)}, 200);
  test.options = {{"bidirectional", "true"}};
  test.measurements[0].intervals = {{1'000'000'000, 80'000}, {0, 5}, {2'000'000'000, 100'000}};
  const page report({suite({test})});
  const chart drawn(report, "Bandwidth over time");
  check_spots(drawn.curve(), {{0, 80}, {0.5, 80}, {1, 80}, {1, 50}, {3, 50}});
  check_values(drawn.along("y", line_rate_y), {100});
}

TEST_CASE("a run too short for a timeline has its message rate instead") {
  std::vector rows{bandwidth(2, 0.2), bandwidth(4096, 90)};
  rows[0][figure::messages_per_s] = 12.5e6;
  rows[1][figure::messages_per_s] = rows[1][figure::peak_messages_per_s] = 2.75e6;
  const page report({suite({passed("bw", rows, 100)})});
  const chart drawn(report, "Message rate against size");
  check_spots(drawn.markers(), {{2, 12.5}, {4096, 2.75}});
  CHECK(drawn.legend() == texts{"average"});
}

TEST_CASE("a dropout shows among more intervals than are drawn") {
  measurement long_run = bandwidth(125'000, 80);
  long_run.intervals.assign(1000, {10'000'000, 800});
  long_run.intervals[700].messages = 100;
  const page report({suite({passed("bw", {long_run})})});
  const std::vector<spot> band = chart(report, "Bandwidth over time").band();
  REQUIRE(!band.empty());
  CHECK(band.size() < 1000);
  const spot lowest = std::ranges::min(band, {}, &spot::y);
  CHECK(lowest.y == about(10));
  CHECK(lowest.x == doctest::Approx(7).epsilon(0.01));
}

TEST_CASE("files are overlaid by test, and their tails at a size that they share") {
  const page report(
      {suite({passed("lat", {latency(2, 1), latency(64, 2)})}, "old/run.json"),
       suite({passed("other"), passed("lat", {latency(64, 3), latency(256, 5)})}, "new/run.json")});
  const chart drawn(report, "Latency against size");
  CHECK(drawn.legend() == texts{"A: old/run.json, median", "B: new/run.json, median"});
  check_spots(drawn.markers(1), {{2, 1}, {64, 2}});
  check_spots(drawn.markers(2), {{64, 3}, {256, 5}});
  const chart tails(report, "Latency distribution");
  check_spots(tails.markers(1), {{2, 2}});
  check_spots(tails.markers(2), {{2, 3}});
}

TEST_CASE("sixteen files are told apart without colour") {
  const page report(files(16, suite({passed("bw", {bandwidth(2, 1), bandwidth(4, 2)})})));
  const texts fills = report.each("//figure/svg/g/path[1]/@class");
  const texts markers = report.each("//figure/svg/g/path[1]/@d");
  std::set<std::string> looks;
  for (std::size_t at = 0; at < fills.size(); ++at) looks.insert(fills[at] + markers.at(at));
  CHECK(looks.size() == 16);
}

TEST_CASE("the overview sets a suite's tests side by side") {
  const page report({suite({passed("send", {latency(2, 1)}), passed("read", {latency(2, 2.5)}),
                            passed("write", {bandwidth(2, 1), bandwidth(64, 30)}),
                            passed("atomic", {bandwidth(8, 4), bandwidth(8, 6)})})});
  check_values(chart(report, "Latency", "overview").bar_ends(), {1, 2.5});
  const chart lines(report, "Bandwidth against size", "overview");
  CHECK(lines.legend() == texts{"write", "atomic"});
  CHECK(lines.markers(2).at(0).x == about(8));
  const auto whisker_top = lines.along("y", "line[@class='whisker']/@y2");
  check_values(whisker_top, {6});
}

TEST_CASE("zero, missing and absurd figures stay on the chart") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  for (const double value : {0.0, 5e-324, 1e-7, 1e17, 1.7e308, infinity}) {
    CAPTURE(value);
    measurement stalled = bandwidth(~0ULL, value);
    stalled.intervals = {{1, 0}, {~0ULL, ~0ULL}};
    measurement odd = latency(0, value);
    odd.histogram = {{0, 1}, {1e300, ~0ULL}};
    const page report(
        {suite({passed("lat", {odd, latency(1, 1), measurement{8, 0}, latency(9, value)}),
                passed("bw", {bandwidth(0, value), stalled}, 100),
                passed("one", {bandwidth(8, value)}), passed("none", {measurement{}})})});
    CHECK(report.count("//figure") >= 2);
    CHECK(report.count("//svg//@*[contains(., 'nan') or contains(., 'inf')]") == 0);
    CHECK(report.count("//svg//@points[contains(., '-')]") == 0);
    CHECK(report.count("//td[. = 'inf' or . = 'nan']") == 0);
  }
}

TEST_CASE("past the limit on charts, failures keep theirs and every link leads somewhere") {
  constexpr int limit = verbench::tools::report::max_charted_tests;
  saved_result many = suite({});
  for (int i = 0; i < limit + 5; ++i)
    many.tests.push_back(passed(fmt::format("test {}", i), {bandwidth(8, 1)}));
  many.tests.back().outcome = verdict::fail;
  const page report({many});
  CHECK(report.count("//section[@id='charts']/article") == limit);
  CHECK(report.text("//section[@id='charts']/article[last()]/h3") == has(many.tests.back().name));
  CHECK(report.text("//section[@id='charts']/p") == has("5 more"));
  CHECK(report.count("//section[@id='figures']/article") == limit + 5);
  const texts ids = report.each("//@id");
  const std::set<std::string> targets(ids.begin(), ids.end());
  CHECK(targets.size() == ids.size());
  for (const std::string& link : report.each("//@href")) CHECK(targets.contains(link.substr(1)));
}
