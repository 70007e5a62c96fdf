// The verdict, on made-up records.

#include <functional>

#include <doctest/doctest.h>

#include "results/model/soak_summary.hpp"
#include "support/text.hpp"

namespace {

using namespace verbench::tools::results;
using support::has;
using verbench::failure;

/// Four NICs that carry 390 Gb/s unless a test changes an interval.
struct made_up_soak {
  explicit made_up_soak(const soak_limits& limits = {})
      : summary({.host = "a",
                 .peer = "b",
                 .nics = {{"n0", 1, "n0"}, {"n1", 1, "n1"}, {"n2", 1, "n2"}, {"n3", 2, "n3"}},
                 .limits = limits}) {}

  void run(int seconds, const std::function<void(soak_interval&)>& change = {}) {
    for (int second = 0; second < seconds; ++second) {
      soak_interval next{wall_time(std::chrono::seconds(++now)), static_cast<double>(now), 1,
                         std::vector<nic_interval>(4, {390, 900, 20, 30, 40})};
      if (change) change(next);
      summary.add(next);
    }
  }

  /// NIC 1 stalls for 9.5 s before anything notices, and loses packets and its link.
  void stall_nic_1() {
    const double began = now;
    run(9, [](soak_interval& each) {
      each.nics[1] = {.counters = {{"hw_counters/local_ack_timeout_err", 7}}};
    });
    summary.add({.nic = 1, .elapsed_s = began, .cause = "no answer"});
    summary.add({soak_event_kind::recovery, 1, {}, began + 9.5, "", 9.5});
    run(1, [](soak_interval& each) { each.nics[1].gbps = 195; });
    run(1, [](soak_interval& each) { each.nics[1].peer_counters = {{"counters/link_downed", 1}}; });
  }

  [[nodiscard]] std::string findings() const {
    std::string text;
    for (const soak_finding& each : summary.findings()) text += each.text + '\n';
    return text;
  }

  soak_summary summary;
  int now = 0;
};

}  // namespace

TEST_SUITE_BEGIN("soak_summary");

TEST_CASE("soak verdict: noise, pauses and corrected bits pass") {
  made_up_soak soak;
  soak.run(1000, [&](soak_interval& each) {
    each.nics[2].gbps -= soak.now % 50;
    each.nics[0].counters = {{"ethtool/rx_prio3_pause", 9}, {"ethtool/rx_corrected_bits_phy", 99}};
  });
  CHECK_FALSE(soak.summary.verdict());
  const nic_totals noisy = soak.summary.totals_of(2);
  CHECK(noisy.median_gbps.value_or(0) == doctest::Approx(365).epsilon(0.002));
  CHECK(noisy.worst_gbps.value_or(timed_figure{}).value == 341);
  CHECK(soak.summary.totals_of(0).counters.at("ethtool/rx_prio3_pause") == 9000);
}

TEST_CASE("soak verdict: one bad interval in a day is named, with its time") {
  made_up_soak soak;
  soak.run(3600);
  soak.run(1, [](soak_interval& each) { each.nics[3].gbps = 190; });
  soak.run(82'799);
  CHECK(soak.summary.findings().size() == 1);
  CHECK(soak.findings() == has("n3:2 fell to 190.00 Gb/s at 1970-01-01T01:00:01Z, from a median"));
}

TEST_CASE("soak verdict: slow NICs are named even if they are most") {
  made_up_soak soak;
  soak.run(5, [](soak_interval& each) {
    each.nics[0].gbps = each.nics[1].gbps = each.nics[2].gbps = 195;
  });
  CHECK(soak.summary.findings().size() == 3);
  CHECK(soak.findings() ==
        has("n2 is slow: its median is 195.00 Gb/s, where a good NIC has 390.00"));
}

TEST_CASE("soak verdict: seven slow NICs of eight are named") {
  soak_summary summary({.host = "a", .peer = "b", .nics = {8, {"n", 1, "n", 1, 400, false, 4129}}});
  soak_interval interval{{}, 1, 1, {8, {.gbps = 195}}};
  interval.nics.at(3).gbps = 390;
  summary.add(interval);
  CHECK(summary.findings().size() == 7);
}

TEST_CASE("soak verdict: a long slowdown is named, though no median and no worst shows it") {
  made_up_soak soak;
  soak.run(94);
  soak.run(6, [](soak_interval& each) { each.nics[1].gbps = 215; });
  CHECK(soak.findings() == has("n1 was at or below 21"));
  soak.run(100);
  CHECK(soak.findings().empty());
}

TEST_CASE("soak verdict: one limit covers all losses, and no damage") {
  made_up_soak soak({.losses = 5});
  soak.run(5, [](soak_interval& each) {
    each.nics[0].counters = {{"hw_counters/packet_seq_err", 1}, {"ethtool/rx_discards_phy", 1}};
    each.nics[1].counters = {{"hw_counters/packet_seq_err", 2}};
    each.nics[2].counters = {{"ethtool/rx_crc_errors_phy", 1}};
  });
  CHECK(soak.findings() ==
        "n1 saw hw_counters/packet_seq_err rise by 10 on the client: packet loss\n"
        "n2 saw ethtool/rx_crc_errors_phy rise by 5 on the client: damaged packets\n");
}

TEST_CASE("soak verdict: a NIC of another model may be slower") {
  soak_summary summary(
      {.host = "a",
       .peer = "b",
       .nics = {{"n0", 1, "n0", 1, 400, false, 4129}, {"n1", 1, "n1", 1, 100, false, 4125}}});
  summary.add(soak_interval{{}, 1, 1, {{.gbps = 390}, {.gbps = 97}}});
  CHECK(summary.findings().empty());
}

TEST_CASE("soak verdict: limits replace the comparisons, and hold for every interval") {
  made_up_soak soak({.gbps = 90, .p99_us = 35});
  soak.run(5, [](soak_interval& each) { each.nics[0].gbps = 95; });
  CHECK(soak.findings().empty());
  soak.run(1, [](soak_interval& each) {
    each.nics[1].gbps = 89;
    each.nics[2].p99_us = 36;
  });
  CHECK(soak.findings() ==
        "n1 fell to 89.00 Gb/s at 1970-01-01T00:00:06Z, below the limit of 90 Gb/s\n"
        "n2 had a p99 latency of 36.0 us at 1970-01-01T00:00:06Z, over the limit of 35 us\n");
}

TEST_CASE("soak verdict: an outage that is noticed late is one finding, and can be allowed") {
  for (const std::uint64_t allowed : {0U, 1U}) {
    made_up_soak soak({.outages = allowed, .counters = {{"local_ack*", 2}}});
    soak.run(100);
    soak.stall_nic_1();
    soak.run(100);
    CHECK(
        soak.findings() ==
        (allowed == 1
             ? ""
             : "n1 had 1 outage of 9.5 s in all, the first at 1970-01-01T00:00:00Z: no answer\n"));
    CHECK(soak.summary.totals_of(1).worst_gbps.value_or(timed_figure{}).value == 390);
  }
}

TEST_CASE("soak verdict: an allowed outage excuses no later loss or damage, and must end") {
  made_up_soak soak({.outages = 5});
  soak.run(3);
  soak.stall_nic_1();
  soak.run(2);
  soak.run(1, [](soak_interval& each) {
    each.nics[1].counters = {{"hw_counters/local_ack_timeout_err", 1}};
    each.nics[3].peer_counters = {{"counters/symbol_error", 4}};
  });
  soak.summary.add({.nic = 2, .elapsed_s = static_cast<double>(soak.now), .cause = "down"});
  soak.run(
      2, [](soak_interval& each) { each.nics[2].peer_counters = {{"counters/symbol_error", 2}}; });
  CHECK(soak.findings() ==
        "n2 has not recovered from its last outage\n"
        "n1 saw hw_counters/local_ack_timeout_err rise by 64 on the client: packet loss\n"
        "n3:2 saw counters/symbol_error rise by 4 on the server: a bad cable\n");
  CHECK(soak.summary.totals_of(2).outage_s == 2);
}

TEST_CASE("soak verdict: a limit on a counter replaces its default") {
  made_up_soak soak({.counters = {{"packet_seq_err", 10}, {"*_pause", 0}}});
  soak.run(
      10, [](soak_interval& each) { each.nics[0].counters = {{"hw_counters/packet_seq_err", 1}}; });
  CHECK(soak.findings().empty());
  soak.run(1, [](soak_interval& each) {
    each.nics[0].counters = {{"ethtool/tx_prio3_pause", 1}, {"hw_counters/packet_seq_err", 1}};
  });
  CHECK(soak.summary.findings().size() == 2);
}

TEST_CASE("soak verdict: corrupt data comes first and exits 1, and no interval is no pass") {
  made_up_soak soak;
  CHECK(soak.summary.findings().size() == 4);
  soak.run(3);
  soak.summary.add({.nic = 0, .elapsed_s = 3, .cause = "down"});
  CHECK(soak.summary.verdict().value_or(verbench::error(failure::bad_usage, "")).kind() ==
        failure::missed_limit);
  soak.summary.add(
      {.kind = soak_event_kind::corruption, .nic = 2, .elapsed_s = 3, .cause = "byte 7"});
  const verbench::error verdict =
      soak.summary.verdict().value_or(verbench::error(failure::bad_usage, ""));
  CHECK(verdict.kind() == failure::run_failed);
  CHECK(verdict.cause().starts_with("n2 corrupted data 1 time"));
}

TEST_SUITE_END();
