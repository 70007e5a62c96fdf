// A scan's findings in its JSON and metrics, and in report and compare.

#include <fstream>
#include <map>

#include <doctest/doctest.h>

#include "mpi/fabric/job.hpp"
#include "mpi/fabric/metrics.hpp"
#include "mpi/fabric/result_file.hpp"
#include "mpi/rails/made_up_cluster.hpp"
#include "support/prometheus.hpp"

namespace rails_tests {
namespace {

using support::has;

support::metrics metrics_of(const scan& done) {
  const support::scratch_folder folder;
  verbench::tools::prometheus_file file(folder / "f.prom", "fabric");
  add_metrics(done.output(), file);
  file.write(done.exit_code());
  return support::metrics_in(folder / "f.prom");
}

/// The value of each verbench_fabric_port_ok, by device and then by host.
std::string ports_ok(const scan& done) {
  std::map<std::string, double> by_port;
  for (const support::metrics::sample& each : metrics_of(done).all("verbench_fabric_port_ok"))
    by_port[each.of.at("device") + each.of.at("host")] = each.value;
  std::string text;
  for (const auto& [port, value] : by_port) text += fmt::format("{}", value);
  return text;
}

}  // namespace

TEST_SUITE_BEGIN("rails-scan");

TEST_CASE("report and compare show the findings") {
  const support::scratch_folder folder;
  const auto save = [&](const std::string& name, const cluster& made) {
    const scan done(made);
    const std::optional<verbench::error> problem = done.output().verdict();
    std::ofstream(folder / name) << as_json(done.output(),
                                            {.problem = problem ? &*problem : nullptr});
    return folder / name;
  };
  const auto tool = [](const std::string& words) {
    return mpi_tests::run_job(mpi_tests::our_tool(words));
  };
  cluster made{.leaves = 2, .hosts_per_leaf = 4, .rails = 2, .rounds = {}};
  const std::string good = save("good.json", made);
  made.cable_of = swapping(2, 3);
  const std::string miscabled = save("miscabled.json", made);

  // Every pair has the same bandwidth in both.
  const support::finished worse = tool("compare " + good + ' ' + miscabled);
  CHECK(worse.exit_code == 3);
  CHECK(worse.out == has("Found only in NEW:\n  miscabled port: gpu002 mlx5_0 port 1 belongs on"));
  CHECK(tool("compare " + miscabled + ' ' + miscabled).exit_code == 0);
  CHECK(tool("compare " + miscabled + ' ' + good).out == has("Found only in OLD:"));
  CHECK(tool("report -o /dev/stdout " + miscabled).out == has("miscabled port: gpu002"));
  const auto first = nlohmann::json::parse(support::contents_of(miscabled))["outliers"][0];
  CHECK(first["kind"] == "host");
  CHECK(first["blames"] == "miscabled");

  // A distant pair is measured against its own kind, and so is not 45% worse.
  const std::string page =
      tool("report -o /dev/stdout " +
           save("latency.json",
                {.leaves = 2, .hosts_per_leaf = 4, .is_latency = true, .rounds = {}}))
          .out;
  CHECK(page == has("µs (3 switches)"));
  CHECK(page == has("PASS"));
  CHECK_FALSE(support::contains(page, ">+4"));
}

TEST_CASE("the metrics have a series for each port, and none for a pair") {
  cluster made;
  made.slow_ranks([](rank one) { return one == 77; }, 0.25);
  const support::metrics saved = metrics_of(scan(made));
  CHECK(saved.samples.size() < (2 * 1024) + 40);
  const support::metrics::labels bad{{"host", "gpu010"}, {"device", "mlx5_5"}, {"port", "1"}};
  CHECK(saved.value("verbench_fabric_port_ok", bad) == 0);
  CHECK(std::ranges::count(saved.all("verbench_fabric_port_ok"), 1,
                           &support::metrics::sample::value) == 1023);
  CHECK(saved.value("verbench_fabric_port_bandwidth_bytes_per_second", bad) ==
        doctest::Approx(12.5e9).epsilon(0.04));
  CHECK(saved.value("verbench_fabric_outliers", {{"kind", "nic"}}) == 1);
  CHECK(saved.value("verbench_fabric_blamed", {{"subject", "gpu010 mlx5_5 port 1"}}) == 1);
}

TEST_CASE("a port is ok only if it had a good run") {
  const cluster healthy{.leaves = 1, .hosts_per_leaf = 2, .rails = 2};
  CHECK(ports_ok(scan(healthy)) == "1111");

  cluster dead = healthy;
  dead.slow_runs([](flow) { return true; }, 0);
  CHECK(ports_ok(scan(dead)) == "0000");

  cluster weak = healthy;
  weak.slow_ranks([](rank one) { return one == 3; }, 0.25);
  CHECK(ports_ok(scan(weak)) == "1100");

  scan limited(healthy);
  for (fabric::flow_record& one : limited.found.records) one.first = {{400}, "below --limit_bw", 3};
  CHECK(ports_ok(limited) == "0000");

  cluster one_rail = healthy;
  one_rail.pattern = pattern::listed;
  one_rail.pairs = "0 2";
  CHECK(ports_ok(scan(one_rail)) == "11");

  scan spare(healthy);
  spare.found.outliers.push_back({.type = fabric::outlier::kind::port,
                                  .ranks = {},
                                  .is_dead = true,
                                  .on_its_host = 2,
                                  .device = "mlx5_2",
                                  .device_port = 1});
  CHECK(metrics_of(spare).value("verbench_fabric_port_ok",
                                {{"host", "gpu002"}, {"device", "mlx5_2"}, {"port", "1"}}) == 0);
}

TEST_CASE("metrics that cannot be written cost neither the JSON nor the verdict") {
  cluster made{.leaves = 1, .hosts_per_leaf = 4, .rails = 1};
  made.slow_ranks([](rank one) { return one == 1; });
  scan done(made);
  const support::scratch_folder folder;
  done.args.prometheus_path = "/dev/full";
  done.args.benchmark.output.json_path = folder / "f.json";
  CHECK_NOTHROW(fabric::result_file(done.args, "").finish(done.output()));
  CHECK(support::contents_of(folder / "f.json") == has("bad host"));
  CHECK_NOTHROW(
      fabric::result_file(done.args, "").refuse({verbench::failure::bad_usage, "a mistake"}));
  CHECK(support::contents_of(folder / "f.json") == has("a mistake"));
}

TEST_SUITE_END();

}  // namespace rails_tests
