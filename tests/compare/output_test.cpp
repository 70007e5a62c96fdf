// verbench compare --json and --short, as a script sees them.

#include <filesystem>
#include <fstream>
#include <string>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "compare/made_up_fabric.hpp"
#include "compare/samples.hpp"
#include "results/comparison/json.hpp"
#include "support/process.hpp"

using namespace samples;
using support::has;
using support::operator+;

namespace {

/// A suite's file whose rows are commands, each given as its name and its result.
std::string suite_of_commands(const std::vector<std::pair<std::string, std::string>>& rows,
                              const std::string& kernel = "6.1") {
  nlohmann::json made{{"schema", 1},
                      {"kind", "suite"},
                      {"suite", "stack"},
                      {"status", "ok"},
                      {"local", {{"host", "a"}, {"kernel", kernel}}}};
  for (const auto& [name, result] : rows) {
    made["rows"].push_back(
        {{"name", name}, {"result", result}, {"status", 0}, {"runs", nlohmann::json::array()}});
  }
  return made.dump();
}

struct with_two_files {
  [[nodiscard]] support::finished compare(const std::string& older, const std::string& newer,
                                          const support::command& flags) const {
    std::ofstream(old_path) << older;
    std::ofstream(new_path) << newer;
    return support::run(support::command{program, "compare", old_path, new_path} + flags);
  }

  /// Also checks that the file agrees with the exit code.
  [[nodiscard]] nlohmann::json json_of(const std::string& older, const std::string& newer,
                                       const support::command& flags = {}) const {
    const support::finished ran = compare(older, newer, flags + support::command{"--json", "-"});
    nlohmann::json found = nlohmann::json::parse(ran.out);
    CHECK(found["exit_code"] == ran.exit_code);
    CHECK((found["status"] == "ok") == (ran.exit_code == 0));
    CHECK((found["verdict"] == "regressed") == (ran.exit_code == 3));
    return found;
  }

  std::string program = TOOLS_DIR "/verbench/verbench";
  support::scratch_folder folder;
  std::string old_path = folder / "old";
  std::string new_path = folder / "new";
  std::string log = text_of("perftest-client.txt");
  std::string slower = replaced(log, "3.82", "4.82");
};

}  // namespace

TEST_CASE_FIXTURE(with_two_files, "the JSON has each row's figures, and the criteria") {
  const nlohmann::json found = json_of(log, slower, {"--tolerance", "12"});
  CHECK(found["schema"] == 1);
  CHECK(found["kind"] == "comparison");
  CHECK(found["error"]["exit_code"] == 3);
  CHECK(found["criteria"]["tolerance_percent"] == 12);
  CHECK(found["regressed"] == nlohmann::json{"ib_send_lat RC"});
  CHECK(found["counts"]["worse"] == 1);
  CHECK(found["counts"]["same"] == found["rows"].size() - 1);
  const auto row = std::ranges::find(found["rows"], "worse",
                                     [](const nlohmann::json& each) { return each["verdict"]; });
  REQUIRE(row != found["rows"].end());
  CHECK((*row)["test"] == "ib_send_lat RC");
  CHECK((*row)["old"]["median_us"].get<double>() == doctest::Approx(3.82));
  CHECK((*row)["new"]["samples_median_us"] == nlohmann::json{4.82});
  CHECK((*row)["change_percent"].get<double>() == doctest::Approx(100 / 3.82));
  CHECK((*row)["interval"].is_null());
}

TEST_CASE_FIXTURE(with_two_files, "every way to end has its verdict in the JSON") {
  CHECK(json_of(log, log)["verdict"] == "no_regression");
  CHECK(json_of(log, log.substr(0, log.find(" 2048 ")))["verdict"] == "unfinished");
  const nlohmann::json unread = json_of(log, "");
  CHECK(unread["verdict"] == "not_compared");
  CHECK(unread["error"]["cause"].get<std::string>() == has("it is empty"));

  // Two rounds that differ by half cannot show that nothing changed.
  nlohmann::json noisy = nlohmann::json::parse(text_of("send_lat-0.1.0.json"));
  noisy["rows"] = {noisy["rows"][0], noisy["rows"][0]};
  noisy["rows"][0]["latency"]["median_us"] = 2;
  noisy["rows"][1]["latency"]["median_us"] = 3;
  const nlohmann::json unclear = json_of(noisy.dump(), noisy.dump());
  CHECK(unclear["verdict"] == "unclear");
  CHECK(unclear["exit_code"] == 0);
  CHECK(unclear["rows"][0]["unclear_because"] == "one_connection");
  CHECK(unclear["rows"][0]["interval"]["low_percent"] < -10);
  CHECK(unclear["rows"][0]["interval"]["high_percent"] > 10);
  CHECK(json_of(noisy.dump(), noisy.dump(), {"--fail-unclear"})["exit_code"] == 2);

  const std::string brief = compare(noisy.dump(), noisy.dump(), {"--short"}).out;
  CHECK(brief == has("Unclear:\n  1 row: rounds on one connection"));
  CHECK(support::lines(brief).back().starts_with("Unclear: no regression is shown"));
}

TEST_CASE_FIXTURE(with_two_files, "--json replaces an earlier comparison, but never a result") {
  const std::string output = folder / "comparison.json";
  CHECK(compare(log, slower, {"--json", output}).out == compare(log, slower, {}).out);
  for (const char* command : {"compare", "report"}) {
    support::command line{program, command, output, old_path};
    if (line[1] == "report") line.emplace_back("--csv");
    const support::finished ran = support::run(line);
    CHECK(ran.exit_code == 2);
    CHECK(ran.err == has("comparison.json': it is from verbench compare"));
  }
  CHECK(compare(log, "", {"--json", output}).exit_code == 2);
  CHECK(support::contents_of(output) == has("not_compared"));

  std::filesystem::create_symlink(new_path, folder / "link");
  CHECK(compare(log, "cut", {"--json", folder / "link"}).err == has("is the input"));
  CHECK(support::contents_of(new_path) == "cut");
  std::ofstream(folder / "third") << log;
  CHECK(compare(log, log, {"--json", folder / "third"}).err == has("holds a result"));
  CHECK(support::contents_of(folder / "third") == log);
}

TEST_CASE_FIXTURE(with_two_files, "the short form has only the rows that changed") {
  const support::finished whole = compare(log, slower, {});
  const support::finished brief = compare(log, slower, {"--short"});
  CHECK(brief.exit_code == 3);
  CHECK(whole.out == has("  same\n"));
  CHECK_FALSE(support::contains(brief.out, "  same\n"));
  CHECK(brief.out == has("+26.2%"));
  CHECK(support::lines(brief.out).back() == support::lines(whole.out).back());
  CHECK(support::lines(compare(log, log, {"--short"}).out).size() == 6);
  // The first release took these abbreviations.
  CHECK(compare(log, slower, {"--t", "30", "--f", "median_us"}).exit_code == 0);
}

TEST_CASE_FIXTURE(with_two_files, "suites of commands alone are compared by their outcomes") {
  const std::string older = suite_of_commands(
      {{"ping", "PASS"}, {"iSER", "PASS"}, {"SRP", "FAIL"}, {"opensm", "SKIP"}, {"gone", "PASS"}});
  const std::string newer = suite_of_commands(
      {{"ping", "PASS"}, {"iSER", "FAIL"}, {"SRP", "FAIL"}, {"opensm", "SKIP"}, {"new", "PASS"}},
      "6.2");
  const nlohmann::json found = json_of(older, newer);
  CHECK(found["regressed"] == nlohmann::json{"iSER", "gone"});
  CHECK(found["rows"].empty());
  CHECK(found["host_changes"] == nlohmann::json::parse(R"([{"side": "local", "key": "kernel",
      "old": "6.1", "new": "6.2", "tests": null}])"));
  REQUIRE(found["tests"].size() == 6);
  CHECK(found["tests"][1]["new"]["result"] == "FAIL");
  CHECK(found["tests"][1]["regression"] == "fails now");
  CHECK(found["tests"][4]["regression"] == "is absent now");
  CHECK(found["tests"][5]["old"].is_null());

  const std::string brief = compare(older, newer, {"--short"}).out;
  CHECK(brief == has("local kernel: 6.1 -> 6.2"));
  CHECK(brief == has("Outcomes:\n  iSER: PASS -> FAIL\n\n"));
  CHECK(brief == has("As before:\n  1 test failed in both: SRP\n  1 test skipped in both\n"));
  CHECK_FALSE(support::contains(brief, "ping"));

  const auto verdict_after = [&](const char* before, const char* now) {
    return json_of(suite_of_commands({{"a", before}}), suite_of_commands({{"a", now}}))["verdict"];
  };
  CHECK(verdict_after("FAIL", "PASS") == "no_regression");
  CHECK(verdict_after("SKIP", "PASS") == "no_regression");
  CHECK(verdict_after("PASS", "SKIP") == "regressed");
  CHECK(verdict_after("SKIP", "SKIP") == "not_compared");
}

TEST_CASE_FIXTURE(with_two_files, "a suite prints the short form against its baseline") {
  std::ofstream(folder / "stack.toml") << "[[test]]\nname = 'a'\ncommand = ['true']\n"
                                          "[[test]]\nname = 'b'\ncommand = ['false']\n";
  std::ofstream(old_path) << suite_of_commands({{"a", "PASS"}, {"b", "FAIL"}});
  const support::finished ran = support::run({program, "suite", folder / "stack.toml", "--loopback",
                                              "-d", "soft0", "--b", old_path, "--short"});
  CHECK(ran.out == has("As before:\n  1 test failed in both: b\n"));
}

TEST_CASE("a comparison of fabrics has a row for each pair, and its short form shows doubt") {
  using namespace verbench::tools::results;
  const saved_result older = made_up::as_result(made_up::healthy_fabric(8));
  saved_fabric changed = made_up::healthy_fabric(8);
  made_up::pair_in(changed, 0, 1).values = {85};
  const saved_result dipped = made_up::as_result(changed);
  const std::string brief = compare_results(older, dipped, {.short_form = true}).text;
  CHECK(support::lines(brief).back().starts_with("Unclear"));
  CHECK_FALSE(support::contains(brief, "Median"));

  made_up::pair_in(changed, 0, 2).values = {40};
  changed.ranks[2].about.back().second = "21";
  const saved_result newer = made_up::as_result(changed);
  const nlohmann::json found =
      nlohmann::json::parse(as_json(compare_results(older, newer, {}), {}));
  CHECK(found["verdict"] == "regressed");
  CHECK(found["counts"] ==
        nlohmann::json{{"worse", 1}, {"better", 0}, {"unclear", 1}, {"same", 54}});
  CHECK(found["host_changes"][0]["hosts"] == nlohmann::json{"node2"});
  CHECK(found["fabric"]["ranks"][2]["place"] == "node2 mlx5_0:1");
  CHECK(found["rows"][0]["verdict"] == "unclear");
  CHECK(found["rows"][1] == nlohmann::json::parse(R"({"from": 0, "to": 2, "old": {"gbps": 100},
      "new": {"gbps": 40}, "change_percent": -60, "verdict": "worse"})"));
}
