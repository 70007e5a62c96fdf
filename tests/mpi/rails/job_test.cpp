// verbench-mpi fabric on the embedded device's made-up cluster, with a fault of each kind. Its
// ports are paced to 1 Gb/s, and a weak one to a quarter of that.

#include "mpi/fabric/job.hpp"

#include <fstream>

#include <fmt/format.h>

#include "support/prometheus.hpp"

namespace rails_jobs {
namespace {

using namespace mpi_tests;  // NOLINT(google-build-using-namespace)

struct job {
  int hosts = 3;
  int rails = 2;
  std::string profile = "rails8";
  std::string faults{};  ///< Words for --fault.
  std::string flags{};
  bool has_topology = false;
  int hosts_per_leaf = 2;
};

struct outcome : job_result {
  /// Such as "nic: gpu002 soft1 port 1; spine: core".
  [[nodiscard]] std::string blamed() const {
    std::string text;
    for (const nlohmann::json& each : result.at("outliers")) {
      text += fmt::format(
          "{}{}: {}", text.empty() ? "" : "; ", each["blames"].get<std::string>(),
          each["subject"].is_null() ? each["ranks"].dump() : each["subject"].get<std::string>());
    }
    return text;
  }
};

outcome run_on_cluster(const job& wanted) {
  const scratch_folder folder;
  std::string device = fmt::format("--profile {} --cluster {},{} --fault nics={}", wanted.profile,
                                   wanted.rails, wanted.hosts_per_leaf, wanted.rails);
  for (const std::string& fault : words(wanted.faults)) device += " --fault " + fault;
  // A run takes 17 ms on a good port. A ping that nobody answers fails after 0.13 s.
  std::string flags = "-n 32 -u 12 --tolerance 40 --report_gbits " + wanted.flags;
  if (wanted.has_topology) {
    std::ofstream(folder / "t.conf") << "SwitchName=leaf1 Nodes=gpu[001-002]\n"
                                        "SwitchName=leaf2 Nodes=gpu[003-004]\n"
                                        "SwitchName=core Switches=leaf[1-2]\n";
    flags += " --topology " + (folder / "t.conf");
  }
  const launcher& mpi = is_thorough() ? launchers().back() : launchers().front();
  return {run_fabric(mpi, wanted.hosts * wanted.rails, flags, on_soft(device))};
}

outcome check_job(const job& wanted, int exit_code, const std::string& blamed) {
  outcome done = run_on_cluster(wanted);
  INFO(wanted.faults, " ", wanted.flags, "\n", done.out, done.err);
  CHECK(done.exit_code == exit_code);
  CHECK(done.blamed() == blamed);
  return done;
}

job two_leaves(const std::string& faults, int rails = 2) {
  return {4, rails, "rails8-ib", faults, "--pattern rails", true};
}

}  // namespace

TEST_SUITE_BEGIN("rails-jobs");

TEST_CASE("healthy separate rails are clean in the default pattern") {
  const outcome done = check_job({.hosts = 2}, 0, "");
  CHECK(done.out == has("Rails 0, 1 do not reach each other"));
  CHECK(done.result["separate_rails"].dump() == "[[0],[1]]");
  CHECK(done.result["rows"].size() == 4);
  CHECK(done.result["reference"] > 0.5);
  CHECK(done.result["reference"] < 1.05);
}

TEST_CASE("a healthy cluster is clean in bandwidth, and in latency at each distance") {
  check_job(two_leaves("", is_thorough() ? 2 : 1), 0, "");
  job latency = two_leaves("", 1);
  latency.flags = "--test ib_read_lat";
  const nlohmann::json distances = check_job(latency, 0, "").result["distances"];
  REQUIRE(distances.size() == 2);
  CHECK(distances[0]["name"] == "3 switches");
  CHECK(distances[0]["reference"] >= 1500);
  CHECK(distances[1]["name"] == "same leaf");
  CHECK(distances[1]["reference"] < 1000);
}

TEST_CASE("a port that is down is named, and shifts no rank") {
  const scratch_folder folder;
  const outcome done = check_job(
      {.faults = "nic-down=0 only-host=2", .flags = "--prometheus " + (folder / "f.prom")}, 1,
      "port: gpu002 soft0 port 1");
  CHECK(done.out == has("bad port: gpu002 soft0 port 1 is DOWN"));
  for (const auto& rank : done.result["ranks"])
    CHECK(rank["device"] == fmt::format("soft{}", rank["rank"].get<int>() % 2));
  const metrics saved = metrics_in(folder / "f.prom");
  CHECK(saved.value("verbench_fabric_exit_code") == 1);
  for (const metrics::sample& each : saved.all("verbench_fabric_port_ok"))
    CHECK((each.value == 0) == (each.of.at("host") == "gpu002" && each.of.at("device") == "soft0"));
  CHECK(saved.all("verbench_fabric_port_ok").size() == 6);
  if (has_prometheus()) CHECK(promtool_accepts(folder / "f.prom"));
}

TEST_CASE("a port that is down needs no rank to be named, unless it is unused on purpose") {
  job spare{.hosts = 2, .rails = 1, .faults = "nics=2 nic-down=1"};
  const scratch_folder folder;
  spare.flags = "--prometheus " + (folder / "f.prom");
  check_job(spare, 1, "port: gpu001 soft1 port 1; port: gpu002 soft1 port 1");
  const metrics saved = metrics_in(folder / "f.prom");
  CHECK(saved.all("verbench_fabric_port_ok").size() == 4);
  for (const metrics::sample& each : saved.all("verbench_fabric_port_ok"))
    CHECK(each.value == (each.of.at("device") == "soft0" ? 1 : 0));
  spare.flags = "--unused soft1";
  check_job(spare, 0, "");
}

TEST_CASE("a port that trained slowly is named, and is tested" * doctest::skip(!is_thorough())) {
  const outcome done =
      check_job({.hosts = 2, .faults = "nic-slow=1 only-host=2", .flags = "--pattern rails"}, 3,
                "port: gpu002 soft1 port 1");
  CHECK(done.out == has("trained at 200 Gb/s"));
  CHECK(done.result["rows"].size() == 4);
}

TEST_CASE("a missing NIC, and narrow PCIe" * doctest::skip(!is_thorough())) {
  check_job({.faults = "nic-missing=0 only-host=2"}, 1, "port: gpu002 soft0 port 1");
  check_job({.faults = "nic-narrow=1 only-host=3"}, 3, "port: gpu003 soft1 port 1");
}

TEST_CASE("a weak NIC") {
  check_job({.faults = "nic-weak=1 only-host=2", .flags = "--pattern rails"}, 3,
            "nic: gpu002 soft1 port 1");
}

TEST_CASE("a weak host") {
  // Metrics that cannot be written must not cost the verdict.
  const outcome done =
      check_job({.faults = "weak-host=3", .flags = "--pattern rails --prometheus /dev/full"}, 3,
                "host: gpu003");
  CHECK(done.out == has("bad host: gpu003"));
  CHECK(done.err == has("No space left on device"));
}

TEST_CASE("one rail of a leaf") {
  check_job(two_leaves("weak-leaf=2 weak-rail=1"), 3, "rail: rail 1 of leaf2");
}

TEST_CASE("a leaf") { check_job(two_leaves("weak-leaf=1", 1), 3, "leaf: leaf1"); }

TEST_CASE("the spine") { check_job(two_leaves("weak-spine=1", 1), 3, "spine: core"); }

TEST_CASE("swapped cables") {
  const job swapped{.profile = "rails8-ib",
                    .faults = "nic-miscabled=0 only-host=2",
                    .flags = "--pattern rails",
                    .hosts_per_leaf = 3};
  CHECK(
      check_job(swapped, 3, "miscabled: gpu002 soft0 port 1; miscabled: gpu002 soft1 port 1").out ==
      has("gpu002 soft0 port 1 belongs on rail 0, but is on rail 1: "));
}

TEST_CASE("swapped cables on RoCE, where neither reaches its subnet" *
          doctest::skip(!is_thorough())) {
  const job swapped{
      .rails = 3, .faults = "nic-miscabled=0 only-host=2", .flags = "--pattern rails"};
  CHECK(check_job(swapped, 1, "nic: gpu002 soft0 port 1; nic: gpu002 soft1 port 1").out ==
        has("Its cable may be swapped with that of soft1 port 1"));
}

TEST_CASE("a bad flow label is named, with commands that reproduce it") {
  const job swept{.hosts = 2, .rails = 1, .faults = "bad-flow-label=3", .flags = "--paths 4"};
  const nlohmann::json result = check_job(swept, 3, "path: flow label 3").result;
  CHECK(result["paths"][0]["values"][2] < 0.27);
  const nlohmann::json& path = result["outliers"].at(0);
  CHECK(path["flow_label"] == 3);

  const auto on_device = [](const nlohmann::json& line) {
    return on_soft("--profile rails8 --cluster 1,2 --fault bad-flow-label=3") +
           words(TOOLS_DIR "/bench/" + line.get<std::string>() + " --output bandwidth -p 18645");
  };
  process server(on_device(path["server_command"]));
  const finished client = run(on_device(path["client_command"]));
  INFO(client.err);
  CHECK(server.wait().exit_code == 0);
  CHECK(std::stod(client.out) < 0.27);
}

TEST_CASE("a dead flow label" * doctest::skip(!is_thorough())) {
  check_job({.hosts = 2, .rails = 1, .faults = "dead-flow-label=2", .flags = "--paths 2"}, 1,
            "path: flow label 2");
}

TEST_CASE("labels do nothing on InfiniBand") {
  const job swept{.hosts = 2, .rails = 1, .profile = "rails8-ib", .flags = "--paths 2"};
  CHECK(check_job(swept, 77, "").err == has("flow labels do not choose the path on InfiniBand"));
}

TEST_CASE("a counter over its limit names the port, and a limit on no counter does not pass") {
  job limited{.hosts = 3, .rails = 1, .faults = "pausing=1 only-host=2"};
  limited.flags = "--limit_counter tx_pause_ctrl_phy=0";
  CHECK(check_job(limited, 3, "counters: gpu002 soft0 port 1").out ==
        has("ethtool/tx_pause_ctrl_phy rose by "));
  limited.flags = "--limit_counter no_such_counter=0";
  check_job(limited, 77, "");
}

TEST_CASE("pairs from a file, and files that do not fit the job") {
  const scratch_folder folder;
  std::ofstream(folder / "pairs.csv") << "\xef\xbb\xbf"
                                         "from,to,distance\r\ngpu001,gpu003,far\r\n";
  job listed{.rails = 1, .flags = "--pairs " + (folder / "pairs.csv")};
  const outcome done = check_job(listed, 0, "");
  CHECK(done.result["rows"].size() == 2);
  CHECK(done.result["distances"][0]["name"] == "far");

  listed.hosts = 2;
  listed.flags += " --prometheus " + (folder / "f.prom");
  check_one_message(check_job(listed, 2, ""), 2,
                    "line 2: the job has no rank on the host 'gpu003'");
  CHECK(metrics_in(folder / "f.prom").value("verbench_fabric_exit_code") == 2);

  const auto alone = [&](const std::string& flags) {
    return run_job(launchers().front().line(1, "fabric " + flags));
  };
  check_one_message(alone("--topology " + (folder / "pairs.csv")), 2, "line 1: 'from,to,distance'");
  check_one_message(alone("--paths 0 --prometheus " + (folder / "g.prom")), 2, "--paths 0");
  CHECK(metrics_in(folder / "g.prom").value("verbench_fabric_success") == 0);
}

TEST_SUITE_END();

}  // namespace rails_jobs
