#include <doctest/doctest.h>

#include <verbench/report/table.hpp>
#include <verbench/run/explain_slow.hpp>
#include <verbench/verbs/async_events.hpp>

#include "support/text.hpp"

using namespace verbench;

TEST_CASE("a bandwidth row has perftest's spacing in each unit") {
  result run;
  run.variant.test = test_kind::bandwidth;
  row done;
  done.size = 65536;
  done.iterations = 5000;
  done.bandwidth = bandwidth_figures{16000, 32000, 65536.0 * 16000, 65536.0 * 32000};
  CHECK(report::line(run, done) ==
        " 65536      5000             2000.00            1000.00\t\t   0.016000\n");
  CHECK(report::line(run, done, report::bandwidth_unit::gigabits) ==
        " 65536      5000             16.78              8.39   \t\t   0.016000\n");
  done.bandwidth = bandwidth_figures{100, 200, 6553600, 13107200};
  CHECK(report::line(run, done, report::bandwidth_unit::gigabits) ==
        " 65536      5000           0.104858            0.052429            0.000100\n");
}

TEST_CASE("a latency row has nine columns in perftest's order, or four when timed") {
  result run;
  row done;
  done.size = 2;
  done.iterations = 1000;
  done.latency =
      latency_figures{1000, true, 1.01, 9.02, 1.03, 1.04, 0.05, 2.06, 3.07, 480769.23, {}};
  CHECK(report::line(run, done) ==
        " 2       1000          1.01           9.02         1.03     \t       1.04        \t0.05   "
        "\t\t2.06    \t\t3.07   \n");
  run.settings.duration_s = 2;
  CHECK(report::line(run, done) == " 2             1000            1.04           480769.23\n");
}

TEST_CASE("each asynchronous error of a queue is named, and harmless events are not") {
  const auto said = [](ibv_event_type type) {
    const auto found = verbench::detail::queue_error_of(type, "mlx5_0");
    return found ? found->cause() : "";
  };
  CHECK(said(IBV_EVENT_CQ_ERR).starts_with("mlx5_0 reports a CQ overrun"));
  CHECK(said(IBV_EVENT_QP_FATAL).starts_with("mlx5_0 reports a fatal error on a QP"));
  CHECK(said(IBV_EVENT_QP_REQ_ERR).starts_with("mlx5_0 reports an invalid request"));
  CHECK(said(IBV_EVENT_QP_ACCESS_ERR).starts_with("mlx5_0 reports an access error"));
  CHECK(said(IBV_EVENT_SRQ_ERR).starts_with("mlx5_0 reports a fatal error on an SRQ"));
  CHECK(said(IBV_EVENT_COMM_EST).empty());
  CHECK(said(IBV_EVENT_QP_LAST_WQE_REACHED).empty());
}

namespace {

/// A run between two hosts with ports of 200 Gb/s, that carried `gbps`.
result run_that_carried(double gbps) {
  result run;
  run.local.name = "a";
  run.peer.name = "b";
  run.local.line_rate_gbps = run.peer.line_rate_gbps = 200;
  run.settings.mtu = 4096;
  row& done = run.rows.emplace_back();
  done.size = 65536;
  done.bandwidth =
      bandwidth_figures{.bytes_per_s = gbps * 1e9 / 8, .share_of_line_rate = gbps / 200};
  return run;
}

std::string notices_of(const result& run) {
  return fmt::format("{}", fmt::join(detail::explain_result(run, false), "\n"));
}

}  // namespace

TEST_CASE("only within one host does a rate above the line rate mean that no link was crossed") {
  result run = run_that_carried(390);
  CHECK(notices_of(run) == support::has("a port reports too low a rate"));
  run.peer.name = run.local.name;
  CHECK(notices_of(run) == support::has("cannot have crossed the link"));
}

TEST_CASE("QPs that fill one member of a bond are told to spread") {
  result run = run_that_carried(95);
  run.settings.queue_pairs = 2;
  CHECK(notices_of(run) == support::has("one core or queue pair"));
  run.peer.bond_member_gbps = 100;
  CHECK(notices_of(run) == support::has("all members of the bond"));
}

TEST_CASE("a PCIe link is not blamed for a run that carried more than the link claims") {
  result run = run_that_carried(95);
  run.peer.pcie_gbps = 126;
  CHECK(notices_of(run) == support::has("PCIe"));
  run.peer.pcie_gbps = 2;
  CHECK(notices_of(run) == support::has("one core or queue pair"));
}

TEST_CASE("each driver's counters of trouble are shown, and its counters of traffic are not") {
  result run = run_that_carried(10);
  run.peer.counters = {{"hw_counters/roce_adp_retrans", 1},
                       {"hw_counters/rx_bytes", 9},
                       {"hw_counters/to_retransmits", 2},
                       {"hw_counters/rx_drops", 3}};
  CHECK(detail::explain_result(run, false).back() ==
        "counters on the server: hw_counters/roce_adp_retrans +1 (packet loss), "
        "hw_counters/to_retransmits +2 (packet loss), hw_counters/rx_drops +3 (packets dropped on "
        "arrival)");
}
