// The files of all four commands in one node_exporter, and the manual's alert rules on them.

#include <algorithm>
#include <fstream>
#include <regex>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "mpi/launcher.hpp"
#include "prometheus/node_exporter.hpp"
#include "suite/lasting.hpp"

namespace {

using support::metrics;
using support::operator+;

/// Each command passes, fails and is misused. Returns each file's exit code. No run has a verdict
/// that depends on a speed.
std::map<std::string, int> run_every_command(const support::scratch_folder& folder) {
  std::map<std::string, int> codes;
  const auto run = [&](const std::string& name, const support::command& line, int expected) {
    const support::finished done =
        mpi_tests::run_job(line + support::command{"--prometheus", folder / (name + ".prom")});
    INFO(name, done.out, done.err);
    REQUIRE(done.exit_code == expected);
    codes[name + ".prom"] = expected;
  };
  const std::string rails = "--profile rails8 --fault nics=2";
  const auto run_three = [&](const std::string& name, const std::string& flags,
                             const std::string& fault, int failure) {
    const support::command line = programs::ours("verbench " + name + flags);
    run(name + "-passed", programs::soft(rails) + line, 0);
    run(name + "-failed", programs::soft(rails + " --fault " + fault) + line, failure);
    run(name + "-misused", line + support::command{"--bogus"}, 2);
  };
  run_three("check", " --state none --timeout 50 --watch 0 --loopback none", "nic-down=1", 3);
  const programs::lasting_server server("--bind 127.0.0.1", programs::soft(rails));
  run_three(
      "soak",
      " 127.0.0.1 -d all -s 4K -q 2 --interval 100ms --duration 1 --min-gbps 0 -p " + server.port(),
      "nic-errors=1", 3);
  std::ofstream(folder / "mine.toml") << R"([[test]]
program = ["ib_write_bw", "ib_read_lat"]
options = { size = 4096, iters = 100, data_validation = true }
)";
  run_three("suite", ' ' + folder / "mine.toml --loopback", "error-after=1", 1);

  const auto fabric = [&](const std::string& flags, const std::string& faults) {
    return mpi_tests::launchers().front().line(3, "fabric -d soft0 -n 20 --tolerance 99 " + flags,
                                               programs::soft("--cluster 1,4 " + rails + faults));
  };
  run("fabric-passed", fabric("", ""), 0);
  run("fabric-failed", fabric("", " --fault nic-down=0 --fault only-host=3"), 1);
  run("fabric-misused", fabric("--bogus", ""), 2);
  return codes;
}

/// Whether exactly these alerts fire for these files, `later_s` after the samples were written.
bool alerts_are(const std::set<std::pair<std::string, std::string>>& expected,
                const metrics& served, int later_s) {
  using nlohmann::json;
  json test;
  for (const metrics::sample& each : served.samples) {
    if (!each.name.starts_with("verbench_")) continue;
    std::string labels;
    for (const auto& [key, text] : each.of) labels += fmt::format("{}={},", key, json(text).dump());
    // promtool's clock starts at 0.
    const double value = each.name.ends_with("timestamp_seconds") ? -later_s : each.value;
    test["input_series"].push_back({{"series", fmt::format("{}{{{}}}", each.name, labels)},
                                    {"values", fmt::to_string(value)}});
  }
  json& query = test["promql_expr_test"][0] = {{"expr", "group by (alertname, file) (ALERTS)"},
                                               {"eval_time", "1m"}};
  for (const auto& [alert, file] : expected) {
    query["exp_samples"].push_back(
        {{"labels", fmt::format(R"({{alertname="Verbench{}", file="{}.prom"}})", alert, file)},
         {"value", 1}});
  }
  test["interval"] = "1m";
  const support::scratch_folder folder;
  std::ofstream(folder / "test.yml")
      << json{{"rule_files", {DOCS_DIR "/examples/alerts.yml"}}, {"tests", json::array({test})}};
  const support::finished done =
      support::run({support::prometheus_program("promtool"), "test", "rules", folder / "test.yml"});
  if (done.exit_code != 0) MESSAGE(done.out, done.err);
  return done.exit_code == 0;
}

}  // namespace

TEST_CASE("node_exporter serves all four commands' files at once, and the right alerts fire" *
          doctest::skip(!support::has_prometheus())) {
  const support::scratch_folder folder;
  const std::map<std::string, int> codes = run_every_command(folder);
  const metrics served = support::node_exporter(folder / "").scrape();
  const std::string manual = support::contents_of(DOCS_DIR "/prometheus.md");
  const std::regex of_every_command("[a-z]+_[a-z]+_(success|exit_code|last_run_timestamp_seconds)");
  std::set<std::pair<std::string, std::string>> alerts;
  for (const auto& [name, code] : codes) {
    const std::string& file = name;  // CAPTURE cannot take a structured binding.
    CAPTURE(file);
    CHECK(support::promtool_accepts(folder / file));
    const std::string prefix = "verbench_" + file.substr(0, file.find('-'));
    CHECK(served.value(prefix + "_exit_code", {{"file", file}}) == code);
    CHECK(served.value(prefix + "_success", {{"file", file}}) == (code == 0 ? 1 : 0));
    for (const metrics::sample& each : support::metrics_in(folder / file).samples) {
      CAPTURE(each.name);
      CHECK(std::ranges::count(served.all(each.name, each.of), each.value,
                               &metrics::sample::value) >= 1);
      CHECK((std::regex_match(each.name, of_every_command) ||
             support::contains(manual, '`' + each.name + '`')));
    }
    if (code != 0) alerts.emplace("Failed", file.substr(0, file.find('.')));
  }

  alerts.insert({{"BadPort", "check-failed"},
                 {"BadPort", "soak-failed"},
                 {"BadPort", "fabric-failed"},
                 {"TestFailed", "suite-failed"}});
  CHECK(alerts_are(alerts, served, 0));
  // An hour later, and with one soak as a kill would have left it.
  metrics killed = served;
  for (metrics::sample& each : killed.samples) {
    if (each.name == "verbench_soak_running" && each.of.at("file") == "soak-passed.prom")
      each.value = 1;
  }
  alerts.insert({{"CheckStale", "check-passed"},
                 {"CheckStale", "check-failed"},
                 {"CheckStale", "check-misused"},
                 {"SoakDied", "soak-passed"}});
  CHECK(alerts_are(alerts, killed, 3600));
}
