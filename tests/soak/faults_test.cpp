// Soaks on the embedded device's paced rails, where each NIC carries 1 Gb/s each way.

#include <csignal>
#include <filesystem>
#include <optional>

#include "soak/soaking.hpp"

using namespace soaking;

namespace {

const std::string rails = "--profile rails8";
using names = std::vector<std::string>;

std::string rails_with(const std::string& faults) {
  std::string flags = rails;
  for (const std::string& each : words(faults)) flags += " --fault " + each;
  return flags;
}

}  // namespace

TEST_SUITE_BEGIN("soak_faults");

TEST_CASE("soak: eight healthy rails pass, with the bandwidth that the devices counted") {
  const soak_result done =
      soak_on(rails, rails_with("pausing=1"),
              "-d all --duration 3 --dscp 26 --limit_counter ?x_prio3_bytes=99999999999");
  INFO(done.out, done.err);
  REQUIRE(done.exit_code == 0);
  CHECK(done.out == has("\nPASS after 3."));
  CHECK(done.log.back().at("status") == "ok");
  const std::vector<json> intervals = done.records("interval");
  REQUIRE(intervals.size() == 3);
  for (std::size_t nic = 0; nic < 8; ++nic) {
    const json& ends = done.log.front().at("nics").at(nic);
    CHECK(ends.at("device") == "soft" + std::to_string(nic));
    CHECK(ends.at("peer_device") == ends.at("device"));
    double bytes = 0;
    for (const json& each : intervals) {
      bytes += each["gbps"][nic].get<double>() * each["duration_s"].get<double>() * 1e9 / 8;
      CHECK(each["probes"][nic] > 0);
      CHECK(each["p50_us"][nic] > 0);
      CHECK(each["p50_us"][nic] <= each["p99_us"][nic]);
      CHECK(each["p99_us"][nic] <= each["max_us"][nic]);
    }
    CHECK(bytes == doctest::Approx(3e9 / 8).epsilon(0.15));
    for (const char* const direction : {"ethtool/tx_prio3_bytes", "ethtool/rx_prio3_bytes"})
      CHECK(done.rise_of("counters", direction, nic) == doctest::Approx(bytes).epsilon(0.1));
    CHECK(done.rise_of("peer_counters", "ethtool/tx_prio3_pause", nic) > 0);
    CHECK(done.rise_of("counters", "ethtool/tx_prio3_pause", nic) == 0);
  }
}

TEST_CASE("soak: one bad NIC among eight is named, and no other") {
  struct fault {
    std::string at_client;
    std::string at_server;
    std::string says;
    int exit_code = 3;
  };
  for (const fault& each :
       std::vector<fault>{{"nic-slow=3", "", "soft3 is slow"},
                          {"", "nic-narrow=3", "soft3 is slow"},
                          {"", "nic-errors=3", "on the server"},
                          {"nic-flap=3 flap-every=1500", "", "soft3 port 1 went down"},
                          {"nic-corrupt=3 corrupt=200", "", "soft3 corrupted data", 1}}) {
    const soak_result done =
        soak_on(rails_with(each.at_client), rails_with(each.at_server), "-d all --duration 2");
    INFO(each.at_client, each.at_server, '\n', done.out, done.err);
    REQUIRE(done.exit_code == each.exit_code);
    CHECK(done.blamed() == names{"soft3"});
    CHECK(done.out == has(each.says));
  }
}

TEST_CASE("soak: a flap of 0.3 s at the server is one outage, and the load goes on") {
  const soak_result done = soak_on(rails, rails_with("nic-flap=1 flap-after=2000 flap-for=300"),
                                   "-d soft0,soft1 --duration 4 --interval 0.5 --max-outages 1");
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  REQUIRE(done.records("outage").size() == 1);
  REQUIRE(done.records("recovery").size() == 1);
  CHECK(done.records("outage")[0].at("device") == "soft1");
  CHECK(done.records("outage")[0].at("cause").get<std::string>() == has("soft1 port 1 went down"));
  CHECK(done.records("recovery")[0].at("outage_s") >= 0.29);
  CHECK(done.records("interval").back().at("gbps")[1] > 0.5);
  CHECK(done.rise_of("peer_counters", "ethtool/link_down_events_phy", 1) == 1);
  CHECK(done.rise_of("peer_counters", "ethtool/link_down_events_phy", 0) == 0);
}

TEST_CASE("soak: the probe shows a known delay") {
  const soak_result done = soak_on("--fault delay=2000", "", "-q 1 -s 64 --duration 1");
  INFO(done.out, done.err);
  const json last = done.records("interval").back();
  // The probe waits for its own WR, and perhaps for one of the load's.
  CHECK(last.at("p50_us")[0] >= 2000);
  CHECK(last.at("p50_us")[0] < 8000);
}

TEST_SUITE_END();
