// When a change is called unclear: on a busy host, and with rounds that share a connection.

#include <cstddef>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compare/samples.hpp"
#include "results/comparison/compare.hpp"
#include "support/process.hpp"

namespace samples {
namespace {

using support::has;
namespace results = verbench::tools::results;

/// A side's second, of which it waited that share for a CPU.
std::string waiting(double share) {
  return fmt::format(
      R"({{"elapsed_ns":1000000000,"involuntary_switches":7,"run_queue_wait_ns":{:.0f},"steal_ns":0}})",
      share * 1e9);
}

/// A benchmark's JSON, with a round for each median.
std::string run_of(const std::vector<double>& medians_us, const std::string& client = waiting(0),
                   const std::string& server = "null") {
  std::vector<std::string> rows;
  rows.reserve(medians_us.size());
  for (const double median : medians_us) {
    rows.push_back(fmt::format(R"({{"size_bytes":2,"iterations":9,"latency":{{"median_us":{}}},
                                   "disturbance":{{"client":{},"server":{}}}}})",
                               median, client, server));
  }
  return fmt::format(R"({{"schema":1,"status":"ok","rows":[{}],
                         "variant":{{"test":"latency","verb":"send","connection":"RC"}}}})",
                     fmt::join(rows, ","));
}

/// A suite's JSON, from the runs of each of its rows.
std::string suite_from(const std::vector<std::vector<std::string>>& runs_by_row) {
  std::vector<std::string> rows;
  rows.reserve(runs_by_row.size());
  for (const std::vector<std::string>& runs : runs_by_row) {
    rows.push_back(fmt::format(R"({{"name":"row {}","result":"PASS","status":0,"runs":[{}]}})",
                               rows.size(), fmt::join(runs, ",")));
  }
  return fmt::format(R"({{"schema":1,"kind":"suite","suite":"s","status":"ok","rows":[{}]}})",
                     fmt::join(rows, ","));
}

/// Five rounds within 0.2% of it.
std::vector<double> steady(double us) { return {us, us * 1.002, us * 0.998, us * 1.001, us}; }

std::vector<std::string> a_run_each(const std::vector<double>& medians_us, double share = 0) {
  std::vector<std::string> runs;
  runs.reserve(medians_us.size());
  for (const double median : medians_us) runs.push_back(run_of({median}, waiting(share)));
  return runs;
}

results::comparison_outcome compared(const std::string& older, const std::string& newer,
                                     const results::criteria& chosen = {}) {
  return results::compare_results(samples::parsed(older), samples::parsed(newer), chosen);
}

std::string answer(const std::string& older, const std::string& newer,
                   const results::criteria& chosen = {}) {
  const results::comparison_outcome found = compared(older, newer, chosen);
  if (!found.regressed.empty()) return "regressed";
  return found.unclear != 0 ? "unclear" : "clear";
}

std::optional<double> disturbance_in(const std::string& client,
                                     const std::string& server = "null") {
  return samples::parsed(run_of({1}, client, server)).tests.at(0).measurements.at(0).disturbance;
}

TEST_CASE("a row's disturbance is the share of its time that the worse side lost") {
  const std::string passive =
      R"({"elapsed_ns":0,"involuntary_switches":0,"run_queue_wait_ns":0,"steal_ns":0})";
  CHECK(disturbance_in(waiting(0.1), waiting(0.25)) == 0.25);
  CHECK(disturbance_in(waiting(0.25), passive) == 0.25);
  CHECK(disturbance_in(waiting(3)) == 1);
  CHECK(!disturbance_in("null", passive));
  // All but one tick of the stolen time.
  CHECK(disturbance_in(R"({"elapsed_ns":100000000,"involuntary_switches":0,
                           "run_queue_wait_ns":5000000,"steal_ns":30000000})") == 0.25);
  // A millisecond for each switch.
  CHECK(disturbance_in(R"({"elapsed_ns":100000000,"involuntary_switches":50,
                           "run_queue_wait_ns":null,"steal_ns":null})") == 0.5);
}

TEST_CASE("a slowdown of 10% on a quiet host is a regression, however it was run") {
  const std::string nearly_quiet = waiting(0.005);
  CHECK(answer(run_of({10}), run_of({11}, nearly_quiet)) == "regressed");
  CHECK(answer(run_of(steady(10)), run_of(steady(11), nearly_quiet)) == "regressed");
  CHECK(answer(suite_from({a_run_each(steady(10))}), suite_from({a_run_each(steady(11), 0.005)})) ==
        "regressed");
  CHECK(answer(run_of({10}), run_of({10.6})) == "clear");
  // Without the record, one round needs more room.
  CHECK(answer(run_of({10}, "null"), run_of({10.9})) == "clear");
  CHECK(compared(run_of({10}, "null"), run_of({10})).text == has("as if the hosts were quiet"));
}

TEST_CASE("what a busy host could explain is unclear, and no more than that") {
  // A fifth of the time lost explains a factor of 1 / 0.8^3, which is 1.95.
  const std::string busy = waiting(0.2);
  CHECK(answer(run_of({10}), run_of({19}, busy)) == "unclear");
  CHECK(answer(run_of({10}), run_of({19}, waiting(0), busy)) == "unclear");
  CHECK(answer(run_of({10}), run_of({21}, busy)) == "regressed");
  CHECK(answer(run_of(steady(10)), run_of(steady(19), busy)) == "unclear");
  CHECK(answer(run_of({10}), run_of({99}, waiting(1))) == "unclear");
  CHECK(answer(run_of({10}), run_of({110}, waiting(1))) == "regressed");

  const std::string text = compared(run_of({10}), run_of({19}, busy)).text;
  CHECK(text == has("Unclear:\n  1 row: a busy host disturbed the run, by up to 0% in OLD "
                    "and 20% in NEW; run again on a quiet host"));
  CHECK(text == has("\nUnclear: no regression is shown in 1 test."));
}

TEST_CASE("load on the host's other CPUs disturbs a run that kept its own") {
  const auto beside = [](const char* load, double us) {
    return samples::replaced(run_of({us}), R"("rows")",
                             fmt::format(R"("other_load":{},"rows")", load));
  };
  CHECK(answer(beside("0", 10), beside("0", 11)) == "regressed");
  // One busy CPU of two, and then of 64.
  CHECK(answer(beside("0", 10), beside("0.5", 19)) == "unclear");
  CHECK(answer(beside("0", 10), beside("0.5", 30)) == "regressed");
  CHECK(answer(beside("0", 10), beside("0.016", 11)) == "regressed");
}

TEST_CASE("a disturbed baseline excuses no regression, and vouches for no pass") {
  const std::string disturbed = run_of({10}, waiting(0.2));
  CHECK(answer(disturbed, run_of({12})) == "regressed");
  CHECK(answer(disturbed, run_of({10})) == "unclear");
  CHECK(answer(disturbed, run_of({6})) == "unclear");
  CHECK(answer(run_of({10}), disturbed) == "clear");
}

TEST_CASE("a host that disturbed most rows is taken to have disturbed all") {
  const auto suite = [](double first_us, double others_lost) {
    return suite_from({a_run_each(steady(first_us)), a_run_each(steady(10), others_lost),
                       a_run_each(steady(10), others_lost)});
  };
  CHECK(answer(suite(10, 0), suite(13, 0)) == "regressed");
  CHECK(answer(suite(10, 0), suite(13, 0.3)) == "unclear");

  std::vector<std::string> one_bad_round = a_run_each(steady(11));
  one_bad_round.front() = run_of({11}, waiting(0.5));
  CHECK(answer(suite_from({a_run_each(steady(10))}), suite_from({one_bad_round})) == "regressed");
}

TEST_CASE("rounds on one connection are weaker evidence than as many connections") {
  CHECK(answer(suite_from({a_run_each(steady(10))}), suite_from({a_run_each(steady(10.5))})) ==
        "regressed");
  const results::comparison_outcome found = compared(run_of(steady(10)), run_of(steady(10.5)));
  CHECK(found.regressed.empty());
  CHECK(found.text == has("1 row: rounds on one connection cannot tell"));
  CHECK(answer(run_of(std::vector(100, 10.0)), run_of(std::vector(100, 10.5))) == "unclear");
  CHECK(answer(suite_from({a_run_each(steady(10))}), run_of(steady(10.5))) == "unclear");
  CHECK(answer(run_of(steady(10)), run_of(steady(10.5)), {.tolerance_percent = 2}) == "regressed");
  CHECK(answer(run_of(steady(10)), run_of(steady(10.1))) == "clear");

  // Two connections that differ by 10% are two samples, and not forty.
  const auto twice = [](double us) {
    return suite_from({{run_of(std::vector(20, us)), run_of(std::vector(20, us * 1.1))}});
  };
  CHECK(answer(twice(10), twice(11)) == "unclear");
}

TEST_CASE("an unclear comparison exits with 0, or with 2 if that is asked for") {
  using support::operator+;
  const support::scratch_folder folder;
  const auto exit_code = [&](const std::string& newer, const support::command& flags) {
    std::ofstream(folder / "old") << run_of({10});
    std::ofstream(folder / "new") << newer;
    return support::run(support::command{TOOLS_DIR "/verbench/verbench", "compare", folder / "old",
                                         folder / "new"} +
                        flags)
        .exit_code;
  };
  CHECK(exit_code(run_of({15}, waiting(0.4)), {}) == 0);
  CHECK(exit_code(run_of({15}, waiting(0.4)), {"--fail-unclear"}) == 2);
  CHECK(exit_code(run_of({15}), {"--fail-unclear"}) == 3);
  CHECK(exit_code(run_of({10}), {"--fail-unclear"}) == 0);
}

}  // namespace
}  // namespace samples
