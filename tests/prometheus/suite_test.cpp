// verbench suite --prometheus

#include <csignal>
#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "programs/pair.hpp"
#include "support/prometheus.hpp"

namespace {

using support::operator+;

struct watched_suite {
  explicit watched_suite(const std::string& text) { std::ofstream(folder / "mine.toml") << text; }

  [[nodiscard]] support::command line(const std::string& flags = "--loopback",
                                      const std::string& device_flags = "") const {
    return programs::soft(device_flags) + programs::ours("verbench suite " + folder / "mine.toml " +
                                                         flags + " --prometheus " + path);
  }
  [[nodiscard]] double value(const std::string& name,
                             const support::metrics::labels& with = {}) const {
    return support::metrics_in(path).value("verbench_suite_" + name, with);
  }

  support::scratch_folder folder;
  std::string path = folder / "suite.prom";
};

}  // namespace

TEST_CASE("a suite's metrics have the figures of its JSON in base units, as the median round") {
  const watched_suite suite(R"(
[[test]]
name = 'bw "a\b"'
program = "ib_write_bw"
options = { size = 4096, iters = 100 }
[[test]]
program = "ib_read_lat"
options = { size = 8, iters = 100 }
)");
  const std::string saved = suite.folder / "run.json";
  REQUIRE(support::run(suite.line("--loopback --repeat 3 --json " + saved)).exit_code == 0);
  const auto rows = nlohmann::json::parse(support::contents_of(saved)).at("rows");
  const auto median = [&](std::size_t row, const char* group, const char* key) {
    std::vector<double> rounds;
    for (const auto& run : rows.at(row).at("runs")) rounds.push_back(run["rows"][0][group][key]);
    std::ranges::sort(rounds);
    return doctest::Approx(rounds.at(1));
  };
  const support::metrics::labels bandwidth{
      {"test", R"(bw "a\b")"}, {"size", "4096"}, {"device", "soft0"}, {"port", "1"}};
  CHECK(suite.value("test_bandwidth_bytes_per_second", bandwidth) ==
        median(0, "bandwidth", "bytes_per_s"));
  CHECK(suite.value("test_messages_per_second") == median(0, "bandwidth", "messages_per_s"));
  CHECK(suite.value("test_latency_seconds", {{"statistic", "median"}}) * 1e6 ==
        median(1, "latency", "median_us"));
  CHECK(suite.value("test_latency_seconds", {{"statistic", "p99"}, {"size", "8"}}) * 1e6 ==
        median(1, "latency", "p99_us"));
  CHECK(suite.value("success") == 1);
  CHECK(suite.value("info", {{"suite", "mine"}}) == 1);
  CHECK(suite.value("tests", {{"result", "passed"}}) == 2);
}

TEST_CASE("a failed suite's metrics name the test, and a later usage error replaces them") {
  const watched_suite suite(R"(
[[test]]
name = "good"
command = ["true"]
[[test]]
name = "skipped"
command = ["sh", "-c", "exit 77"]
[[test]]
name = "bad"
command = ["false"]
)");
  CHECK(support::run(suite.line()).exit_code == 1);
  CHECK(suite.value("success") == 0);
  CHECK(suite.value("exit_code") == 1);
  for (const std::string test : {"good", "skipped", "bad"})
    CHECK(suite.value("test_failed", {{"test", test}}) == (test == "bad" ? 1 : 0));
  CHECK(suite.value("test_exit_code", {{"test", "skipped"}}) == 77);
  for (const std::string result : {"passed", "failed", "skipped"})
    CHECK(suite.value("tests", {{"result", result}}) == 1);

  for (const std::string flags : {"--bogus", "--loopback --only none", "--list"}) {
    REQUIRE(support::run(suite.line("--loopback --only good")).exit_code == 0);
    CHECK(suite.value("success") == 1);
    CHECK(support::run(suite.line(flags)).exit_code == 2);
    CHECK(suite.value("exit_code") == 2);
    CHECK(support::metrics_in(suite.path).samples.size() == 3);
  }
}

TEST_CASE("a suite that is stopped has not passed, and counts the tests that did not run") {
  const watched_suite suite(R"(
[[test]]
name = "first"
command = ["true"]
[[test]]
command = ["sleep", "100"]
[[test]]
name = "last"
command = ["true"]
)");
  support::process running(suite.line());
  running.await_output("first");
  running.signal(SIGTERM);
  CHECK(running.wait().exit_code == 1);
  CHECK(suite.value("success") == 0);
  CHECK(suite.value("tests", {{"result", "not_run"}}) >= 1);
}

TEST_CASE("a suite that passes but cannot write its metrics exits 1") {
  const watched_suite suite("[[test]]\ncommand = ['true']\n");
  const support::finished ran =
      support::run(programs::soft() +
                   programs::ours("verbench suite " +
                                  suite.folder / "mine.toml --loopback --prometheus /dev/full"));
  CHECK(ran.exit_code == 1);
  CHECK(ran.err == support::has("cannot write '/dev/full': No space left"));
}

TEST_CASE("a test on several NICs has the figures of each under its device, and not their sum") {
  const watched_suite suite(
      "[[test]]\nprogram = 'ib_write_bw'\noptions = { size = 4096, iters = 100 }\n");
  const std::string saved = suite.folder / "run.json";
  const int exit_code =
      support::run(suite.line("--loopback -d soft0,soft2 --json " + saved, "--profile rails8"))
          .exit_code;
  REQUIRE((exit_code == 0 || exit_code == 3));  // In so short a run, either NIC can be called slow.
  CHECK(support::metrics_in(suite.path)
            .all("verbench_suite_test_bandwidth_bytes_per_second")
            .size() == 2);
  const auto nics =
      nlohmann::json::parse(support::contents_of(saved))["rows"][0]["runs"][0]["nics"];
  for (const std::size_t nic : {0U, 1U}) {
    CHECK(suite.value("test_bandwidth_bytes_per_second",
                      {{"device", nic == 0 ? "soft0" : "soft2"}}) ==
          nics.at(nic)["rows"][0]["bandwidth"]["bytes_per_s"].get<double>());
  }
}
