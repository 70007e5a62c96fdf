// What is said of made-up runs, and how their counters are held to limits.

#include <cstdint>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/report/roce.hpp>

#include "common/counter_limits.hpp"
#include "support/text.hpp"

namespace explanation_test {
namespace {

using namespace verbench;  // NOLINT(google-build-using-namespace)
using support::has;

constexpr std::uint64_t payload = 65536 * std::uint64_t{1000};

/// The client's result of writes with DSCP 26 between two mlx5 NICs, of which no counter rose.
result quiet_run() {
  result run;
  run.variant = {.test = test_kind::bandwidth, .verb = verb_kind::write};
  run.local.name = "node1";
  run.local.device = "mlx5_0";
  run.local.device_port = 1;
  run.local.ethernet = true;
  run.local.traffic_class = 104;
  run.local.steady_counters = {"ethtool/rx_pause_ctrl_phy",
                               "ethtool/tx_pause_ctrl_phy",
                               "ethtool/tx_prio5_bytes",
                               "hw_counters/np_cnp_sent",
                               "hw_counters/np_ecn_marked_roce_packets",
                               "hw_counters/rp_cnp_handled",
                               "hw_counters/rp_cnp_ignored"};
  run.peer = run.local;
  run.peer.name = "node2";
  row& done = run.rows.emplace_back();
  done.size = 65536;
  done.from_client.sent = 1000;
  return run;
}

result run_with(std::vector<counter> at_client, std::vector<counter> at_server) {
  result run = quiet_run();
  run.local.counters = std::move(at_client);
  run.peer.counters = std::move(at_server);
  return run;
}

std::string findings_in(const result& run) {
  return fmt::format("{}", fmt::join(report::explain_roce(run).findings, "\n"));
}

std::string summary_in(const result& run) { return report::explain_roce(run).summary; }

TEST_CASE("a healthy run has one line, in which the control connection's bytes have no say") {
  const result run =
      run_with({{"ethtool/tx_prio0_bytes", 9000}, {"ethtool/tx_prio3_bytes", payload + 99}},
               {{"ethtool/rx_prio3_bytes", payload + 99}, {"ethtool/tx_prio6_bytes", 70000}});
  CHECK(findings_in(run).empty());
  CHECK(summary_in(run) ==
        "priority 3 carried the traffic; no pauses at either end; no ECN marks or CNPs at either "
        "end");
}

TEST_CASE("nothing is said of what no counter shows") {
  result run = quiet_run();
  run.peer = {};
  run.peer.perftest_version = "6.06";
  CHECK(summary_in(run) ==
        "no pauses at the client, and the server reported no counters for them; no ECN marks or "
        "CNPs at the client, and the server reported no counters for them; the counters do not "
        "show which priority carried the traffic");
  CHECK(!roce_figures_of(run, role::server).paused_network);

  std::erase_if(run.local.steady_counters,
                [](const std::string& name) { return name.starts_with("ethtool/"); });
  CHECK(summary_in(run) == has("neither end reported counters for pauses"));
  CHECK(!support::contains(summary_in(run), "no pauses"));

  run.local.steady_counters.clear();
  CHECK(summary_in(run).empty());

  run = run_with({{"hw_counters/rp_cnp_handled", 4}}, {});
  run.local.ethernet = false;
  CHECK((findings_in(run) + summary_in(run)).empty());
}

TEST_CASE("pauses name who paused whom, and a frame that two counters see counts once") {
  result run = run_with({{"ethtool/rx_prio3_pause", 40},
                         {"ethtool/rx_prio4_pause", 2},
                         {"ethtool/rx_pause_ctrl_phy", 42},
                         {"ethtool/rx_prio3_pause_duration", 1500},
                         {"ethtool/rx_prio4_pause_duration", 20}},
                        {{"ethtool/tx_pause_ctrl_phy", 1}, {"ethtool/tx_global_pause", 1}});
  const std::vector<std::string> said = report::explain_roce(run).findings;
  REQUIRE(said.size() == 2);
  CHECK(said[0] ==
        has("the network paused the client for 1.500 ms on priorities 3, 4 (42 pause frames)"));
  CHECK(said[1] == has("the server paused the network (1 pause frame)"));
  CHECK(!support::contains(summary_in(run), "pauses"));

  std::swap(run.local, run.peer);
  run.side = role::server;
  CHECK(report::explain_roce(run).findings == said);

  CHECK(findings_in(run_with({{"ethtool/tx_pfc_ena_frames_pri3", 7}}, {})) ==
        has("the client paused the network on priority 3 (7 pause frames)"));
  CHECK(findings_in(run_with({}, {{"ethtool/rx_priority_5_xoff.nic", 7}})) ==
        has("the network paused the server on priority 5 (7 pause frames)"));
}

TEST_CASE("congestion control reacted, was off, or got no CNP") {
  const counter marks{"hw_counters/np_ecn_marked_roce_packets", 90};
  const counter sent{"hw_counters/np_cnp_sent", 30};
  CHECK(findings_in(run_with({{"hw_counters/rp_cnp_handled", 29}}, {marks, sent})) ==
        "congestion control reacted: the server received 90 ECN-marked packets, the server sent 30 "
        "CNPs, the client slowed down for 29 CNPs");
  CHECK(findings_in(run_with({{"hw_counters/cnpIgnored", 30}}, {marks, sent})) ==
        has("congestion control is off on the client: "));
  CHECK(findings_in(run_with({}, {{"hw_counters/cnpIgnored", 1}, {"hw_counters/cnpHandled", 2}})) ==
        has("congestion control is off on the server for some of its traffic: "));
  CHECK(findings_in(run_with({}, {marks})) == has("did not react, as the server sent no CNP"));
  result run = run_with({}, {marks, sent});
  CHECK(findings_in(run) == has("did not react, as the client handled no CNP"));
  run.local.steady_counters.clear();
  CHECK(findings_in(run) == has("the client reported no counters for its reaction"));
}

TEST_CASE("a priority that the class does not suggest is named, and so is a change on the way") {
  result run = run_with({{"ethtool/tx_prio0_bytes", payload}}, {});
  CHECK(findings_in(run) ==
        has("priority 0 carried the client's data, though DSCP 26 usually selects priority 3"));
  run.local.traffic_class.reset();
  CHECK(findings_in(run).empty());
  run.settings.service_level = 3;
  CHECK(findings_in(run) == has("priority 0 carried the client's data, though the SL is 3"));

  run = run_with({{"ethtool/tx_bytes_pri3", payload}}, {{"ethtool/rx_bytes_pri0", payload}});
  CHECK(findings_in(run) == has("left on priority 3 and arrived on priority 0"));
  CHECK(!support::contains(summary_in(run), "priority"));
}

TEST_CASE("a read's data has the server's class, and other traffic can hide the priority") {
  result run =
      run_with({{"ethtool/tx_prio3_bytes", 74000}, {"ethtool/rx_prio5_bytes", payload}}, {});
  run.variant.verb = verb_kind::read;
  CHECK(findings_in(run) == has("priority 5 carried the server's data, though DSCP 26"));
  run.peer.traffic_class = 160;
  CHECK(summary_in(run) == has("priority 5 carried the traffic"));

  for (const result& unclear :
       {run_with({{"ethtool/tx_prio0_bytes", 9 * payload}, {"ethtool/tx_prio3_bytes", payload}},
                 {}),
        run_with({{"ethtool/tx_prio0_bytes", 9000}}, {})}) {
    CHECK(!roce_figures_of(unclear, role::client).sent_priority);
    CHECK(findings_in(unclear).empty());
    CHECK(summary_in(unclear) == has("do not show which priority"));
  }
}

/// The exit code and the cause.
std::string verdict_of(const result& run, std::string_view limits_given) {
  try {
    std::vector<tools::counter_limit> limits;
    tools::add_counter_limits(limits, {"--limit_counter", limits_given});
    tools::check_counter_limits(run, limits);
    return fmt::format("0 {}", fmt::join(tools::half_checked_limits(run, limits), "; "));
  } catch (const error& problem) {
    return fmt::format("{} {}", static_cast<int>(problem.kind()), problem.cause());
  }
}

TEST_CASE("each counter is held to each limit that matches it, and no limit passes unchecked") {
  result run = run_with({{"ethtool/rx_prio3_pause", 10}}, {{"ethtool/rx_prio4_pause", 11}});
  CHECK(verdict_of(run, "rx_prio?_pause=11,np_cnp_sent=0") == "0 ");
  CHECK(verdict_of(run, "*=99,rx_prio?_pause=10") ==
        "3 ethtool/rx_prio4_pause rose by 11 on the server's mlx5_0 port 1, above --limit_counter "
        "rx_prio?_pause=10");
  CHECK(verdict_of(run, "rx_prio3_pause=10") ==
        has("0 --limit_counter rx_prio3_pause=10 was not checked on the server"));
  CHECK(verdict_of(run, "rx_prio3_paus=10") == has("77 --limit_counter rx_prio3_paus=10 was not"));
  run.peer.stuck_counters = {"counters/symbol_error"};
  run.local.steady_counters.emplace_back("counters/symbol_error");
  CHECK(verdict_of(run, "symbol_error=0") == has("77 --limit_counter symbol_error=0 was not"));
  CHECK(verdict_of(run, "symbol_error=0") == has("of the server's mlx5_0 port 1 is stuck"));
  CHECK(verdict_of(run, "symbol_error=0,*pause=0") == has("3 ethtool/rx_prio3_pause rose by 10"));
  for (const char* bad : {"", "a", "=1", "a=", "a=-1", "a=1.5", "a=1=2", "a=1,", "a,b=1"})
    CHECK(verdict_of(run, bad).starts_with("2 --limit_counter"));
}

}  // namespace
}  // namespace explanation_test
