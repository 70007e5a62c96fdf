// The verdict and the tables, in each form.

#include <algorithm>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "page.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

using namespace made_up;
using namespace reading;
using support::has;
using verbench::tools::report::grouped_results;

namespace {

std::string verdict_on(const files& saved) {
  return page(saved).text("//div[contains(@class, 'verdict')]/b");
}

texts cells_of(const page& report, const std::string& section, int row) {
  return report.each(fmt::format("//section[@id='{}']//tbody/tr[{}]//text()", section, row));
}

saved_result mixed_suite() {
  return suite({passed("bw", {bandwidth(64, 10), bandwidth(4096, 95.5), bandwidth(8192, 90)}),
                ended("xrc", verdict::skip, 77, "the device has no XRC"),
                ended("rping", verdict::fail, 124, "timed out"),
                ended("nfs", verdict::fail, 1, "no mount", "it hangs"),
                ended("ping", verdict::pass, 0, "", "it drops")});
}

}  // namespace

TEST_CASE("the verdict is the suite's own") {
  const saved_test skipped = ended("xrc", verdict::skip, 77, "no XRC");
  const saved_test known = ended("nfs", verdict::fail, 1, "no mount", "it hangs");
  CHECK(verdict_on({suite({passed("a"), skipped, known})}) == "PASS");
  CHECK(verdict_on({suite({passed("a")}), mixed_suite()}) == "FAIL");
  CHECK(verdict_on({suite({passed("a")}), suite({skipped})}) == "FAIL");
  CHECK(verdict_on({suite({})}) == "FAIL");

  saved_result unsupported = suite({skipped});
  unsupported.kind = origin::benchmark;
  CHECK(verdict_on({unsupported}) == "SKIP");

  saved_result killed = suite({passed("a")});
  killed.finished = false;
  CHECK(verdict_on({killed}) == "INCOMPLETE");
  CHECK(page({mixed_suite(), killed}).html() == has("Unfinished (B)"));
}

TEST_CASE("a suite whose rows all passed fails by its own error") {
  saved_result regressed = suite({passed("a")});
  regressed.problem = "worse than the baseline: a";
  CHECK(page({regressed}).text("//div[contains(@class, 'verdict')]") ==
        "FAIL 1 test: 1 passed\nThe run failed: worse than the baseline: a.\n");
  const files both{suite({passed("a")}), regressed};
  CHECK(markdown_report(grouped_results(both)) ==
        has("**FAIL** 2 tests: 2 passed\n\nB failed: worse than the baseline: a.\n"));
}

TEST_CASE("the results have each failure, skip and known issue with its reason") {
  const page report({mixed_suite()});
  CHECK(
      report.text("//div[contains(@class, 'verdict')]") ==
      "FAIL 5 tests: 1 failed, 2 passed, 1 failed with a known issue, 1 skipped\nFailed: rping.\n");
  CHECK(cells_of(report, "results", 1) == texts{"PASS", "0", "bw", "95.5 Gb/s at 4 KiB"});
  CHECK(cells_of(report, "results", 2) == texts{"SKIP", "77", "xrc", "the device has no XRC"});
  CHECK(cells_of(report, "results", 3) == texts{"FAIL", "124", "rping", "timed out"});
  CHECK(cells_of(report, "results", 4) ==
        texts{"FAIL, known", "1", "nfs", "no mount. Known issue: it hangs"});
  CHECK(cells_of(report, "results", 5).back() == "Passes despite a known issue: it drops");
}

TEST_CASE("a run with no rows has no empty sections") {
  const page report({suite({ended("bw", verdict::fail, 1, "nobody answers")})});
  CHECK(report.each("//section/@id") == texts{"results"});
}

TEST_CASE("a software device is owned up to on the page and on each chart") {
  saved_result saved = suite({passed("lat", {latency(2, 1)})});
  saved.local = {{"device", "mlx5_0"}, {"software", "false"}};
  CHECK(page({saved}).count("//p[@class='caveat'] | //figcaption[contains(., 'software')]") == 0);
  SUBCASE("at the peer") { saved.peer = {{"software", "true"}}; }
  SUBCASE("in perftest's output") { saved.local = {{"device", "soft0"}}; }
  const page report({saved});
  CHECK(report.text("//p[@class='caveat']") == has("a CPU, not a NIC"));
  CHECK(report.count("//figcaption[contains(., 'software device')]") == 2);
}

TEST_CASE("what differs between environments and settings is marked") {
  saved_result before = suite({passed("bw", {bandwidth(2, 1)})});
  before.local = {{"host", "a"}, {"kernel", "6.1"}, {"firmware", "20"}};
  before.peer = {{"host", "b"}, {"kernel", "6.1"}, {"firmware", "21"}};
  before.tests[0].options = {{"tx_depth", "128"}, {"mtu_bytes", "4096"}};
  CHECK(page({before}).each("//span[@class='differs']/text()") == texts{"21"});

  saved_result after = before;
  after.local = {{"kernel", "6.12"}, {"host", "a"}, {"driver", "mlx5"}};
  after.tests[0].options = {{"tx_depth", "64"}, {"mtu_bytes", "4096"}};
  const page report({before, after});
  CHECK(report.each("//span[@class='differs']/text()") == texts{"6.12"});
  CHECK(cells_of(report, "environment", 2) == texts{"Kernel", "6.1", "6.1", "6.12", "6.1"});
  CHECK(report.each("//article/p/text()") ==
        texts{"Settings: mtu_bytes 4096.", "The files differ: tx_depth is 128 in A, 64 in B."});
}

TEST_CASE("the figures of rounds are medians, but hide no extreme and no loss") {
  std::vector rounds{latency(2, 1), latency(2, 9), latency(2, 2)};
  for (measurement& each : rounds) {
    each[figure::min_us] = *each[figure::median_us] / 2;
    each[figure::max_us] = *each[figure::median_us] * 1000;
  }
  rounds[1][figure::lost] = 3;
  const files saved{suite({passed("lat", rounds)})};
  CHECK(cells_of(page(saved), "figures", 1) ==
        texts{"2 B", "1,000", "0.500", "2.00", "9,000", "3", "1.00 to 9.00 µs in 3 rounds"});
  CHECK(markdown_report(grouped_results(saved)) ==
        has("| Size | Iterations | Min, µs | Median, µs | Max, µs | Lost | Rounds |\n"
            "|--:|--:|--:|--:|--:|--:|--:|\n"
            "| 2 B | 1,000 | 0.500 | 2.00 | 9,000 | **3** | 1.00 to 9.00 µs in 3 rounds |\n"));
}

TEST_CASE("CSV has each round unrounded, and a line for a test with none") {
  const files saved{suite({passed("lat", {latency(2, 1.23456789), latency(2, 2)}, 100),
                           ended("xrc", verdict::skip, 77, "no XRC")})};
  const texts lines = support::lines(csv_report(grouped_results(saved)));
  REQUIRE(lines.size() == 4);
  CHECK(lines[0].starts_with(
      "file,finished,host,device,peer_host,peer_device,software,test,result,status,reason,"
      "known_issue,line_rate_gbps,size_bytes,round,iterations,min_us,median_us,"));
  CHECK(lines[1].starts_with("run.json,true,,,,,,lat,PASS,0,,,100,2,1,1000,,1.23456789,"));
  CHECK(lines[2].starts_with("run.json,true,,,,,,lat,PASS,0,,,100,2,2,1000,,2,"));
  CHECK(lines[3].starts_with("run.json,true,,,,,,xrc,SKIP,77,no XRC,,"));
  for (const std::string& line : lines)
    CHECK(std::ranges::count(line, ',') == std::ranges::count(lines[0], ','));
}

TEST_CASE("a GPU run is labelled everywhere, and never shares a chart with its host twin") {
  files saved{suite({passed("bw", {bandwidth(4096, 90)})}),
              suite({passed("bw", {bandwidth(4096, 40)})}, "gpu.json")};
  saved[0].tests[0].memory = {{"host"}, {"host"}};
  saved[1].tests[0].memory = {
      {"cuda", {{"registration", "dma-buf"}, {"gpu", "3"}, {"gpu_name", "H100"}}}, {"host"}};
  const page report(saved);
  CHECK(cells_of(report, "results", 1).at(2) == "bw");
  CHECK(cells_of(report, "results", 2).at(2) == "bw, CUDA to host");
  CHECK(report.text("//section[@id='overview']") == has("bw, CUDA to host (B)"));
  CHECK_FALSE(support::contains(report.text("//article[@id='test-1']"), "CUDA"));
  CHECK(report.text("//article[@id='test-2']//figcaption") == has("memory: CUDA to host"));
  CHECK(report.text("//article[@id='test-2']/p") ==
        "Memory: from CUDA GPU 3 (H100, dma-buf) to host memory.");

  const grouped_results all(saved);
  CHECK(markdown_report(all) == has("### bw, CUDA to host\n"));
  const texts lines = support::lines(csv_report(all));
  CHECK(lines.at(0).ends_with(",source_memory,target_memory"));
  CHECK(lines.at(1).ends_with(",host,host"));
  CHECK(lines.at(2).ends_with(",cuda,host"));
}

TEST_CASE("twice the rows make about twice the text") {
  const auto bytes_for = [](std::uint64_t rows) {
    files saved{suite({passed("sweep")})};
    for (std::uint64_t i = 1; i <= rows; ++i) {
      saved[0].tests[0].measurements.push_back(latency(i, 1));
      saved[0].tests.push_back(passed(std::to_string(i), {bandwidth(8, 1)}));
    }
    const grouped_results all(saved);
    return html_report(all).size() + markdown_report(all).size() + csv_report(all).size();
  };
  CHECK(bytes_for(1000) < bytes_for(500) * 21 / 10);
}
