// The rules of verbench check, on hosts that the embedded device cannot imitate.

#include "check/gpus.hpp"
#include "check/made_up_host.hpp"
#include "check/speed.hpp"

using namespace made_up;
using support::has;

namespace {

observation host_with_rates(const std::vector<double>& rates) {
  observation seen = healthy_host(static_cast<unsigned>(rates.size()));
  for (std::size_t i = 0; i < rates.size(); ++i) seen.ports[i].facts.rate_gbps = rates[i];
  return seen;
}

/// Each port carries as much in a second run.
observation host_carrying(const std::vector<double>& gbps) {
  observation seen = healthy_host(static_cast<unsigned>(gbps.size()));
  for (std::size_t i = 0; i < gbps.size(); ++i) seen.ports[i].loopbacks = {{gbps[i]}, {gbps[i]}};
  return seen;
}

observation host_with_rises(const std::vector<counter_rise>& rises) {
  observation seen = healthy_host(1);
  seen.ports[0].rises = rises;
  return seen;
}

}  // namespace

TEST_SUITE_BEGIN("check_rules");

TEST_CASE("the slower ports are named, even in a tie or in the majority") {
  CHECK(first_line(host_with_rates({400, 400})) == "OK: 2 ports at 400 Gb/s");
  CHECK(first_line(host_with_rates({200, 400})) ==
        "BAD: mlx5_0: rate 200 Gb/s, but its sibling has 400 Gb/s");
  CHECK(first_line(host_with_rates({400, 200, 200, 400})) ==
        "BAD: mlx5_1, mlx5_2: rate 200 Gb/s, but siblings have 400 Gb/s");
  CHECK(first_line(host_with_rates({200, 200, 200, 400, 400})) ==
        "BAD: mlx5_0, mlx5_1, mlx5_2: rate 200 Gb/s, but siblings have 400 Gb/s");
  CHECK(first_line(host_with_rates({200, 200, 200, 400})) ==
        "BAD: mlx5_3: rate 400 Gb/s, but siblings have 200 Gb/s");
}

TEST_CASE("a setting follows the majority, and in a tie the newer or larger") {
  observation two = healthy_host(2);
  two.ports[1].facts.firmware = "28.9.1002";
  CHECK(first_line(two) == "BAD: mlx5_1: firmware 28.9.1002, but its sibling has 28.39.1002");
  observation five = healthy_host(5);
  for (const unsigned i : {0U, 1U, 2U}) five.ports[i].facts.mtu = 1024;
  CHECK(first_line(five) == "BAD: mlx5_3, mlx5_4: MTU 4096, but siblings have 1024");
  CHECK(first_line(five, "--mtu 4096") ==
        "BAD: mlx5_0, mlx5_1, mlx5_2: MTU 1024, but 4096 is expected");
}

TEST_CASE("another part or network is no sibling, and --mixed makes a group of its own") {
  observation seen = host_with_rates({400, 400, 100, 100});
  CHECK(first_line(seen, "--mixed mlx5_2,mlx5_3 --ports 2 --rate 400") ==
        "OK: 2 ports at 400 Gb/s, 2 at 100 Gb/s");
  seen.ports[3].facts.rate_gbps = 50;
  CHECK(first_line(seen, "--mixed mlx5_2,mlx5_3") == has("BAD: mlx5_3: rate 50"));
  seen.ports[2].facts.part = "0x2c9:4125";
  seen.ports[3].facts.network = "InfiniBand";
  CHECK(first_line(seen) == has("OK"));
  CHECK(first_line(seen, "--ports 2") == "BAD: the number of active ports is 4, but 2 is expected");
}

TEST_CASE("a PCIe link is bad alone only if it is below both the card and the port") {
  observation seen = healthy_host(1);
  port_facts& nic = seen.ports[0].facts;
  nic.pcie = {252.06, "16 GT/s x16"};
  CHECK(first_line(seen) == has("OK"));  // It carried 390 Gb/s, so the link is made up.
  seen.ports[0].loopbacks = {{220}};
  CHECK(first_line(seen) == "BAD: mlx5_0: PCIe 16 GT/s x16 carries only 252 of its 400 Gb/s");
  CHECK(first_line(seen, "--pcie 252") == has("OK"));
  nic.line_rate_gbps = 200;
  CHECK(first_line(seen) == has("OK"));
  nic.pcie.reset();
  CHECK(first_line(seen, "--pcie 252") ==
        "UNKNOWN: mlx5_0: PCIe unknown, but 252 Gb/s is expected");
}

TEST_CASE("link-local GIDs are bad beside routable ones, and else get a note") {
  observation seen = healthy_host(2);
  seen.ports[1].facts.gid = gid_scope::link_local;
  CHECK(first_line(seen) == "BAD: mlx5_1: GID link-local, but its sibling has routable");
  CHECK(result_for(seen).findings.size() == 1);
  seen.ports[0].facts.gid = gid_scope::link_local;
  CHECK(details(result_for(seen)) == has("Note: mlx5_0, mlx5_1: it has only link-local GIDs"));
  CHECK(first_line(seen, "--gid routable") == has("BAD: mlx5_0, mlx5_1"));
}

TEST_CASE("a NIC whose GPU is gone is further from the next") {
  observation seen = healthy_host(3);
  for (observed_port& port : seen.ports) port.facts.gpu = {"", verbench::pci_distance::pix};
  seen.ports[1].facts.gpu->distance = verbench::pci_distance::node;
  CHECK(first_line(seen) == "BAD: mlx5_1: GPU distance NODE, but siblings have PIX");
  CHECK(first_line(seen, "--gpu-distance node") == has("OK"));
}

TEST_CASE("a NIC that has vanished is named by its gap, or else counted") {
  observation middle = healthy_host(8);
  remove_nic(middle, 3);
  CHECK(first_line(middle) == "BAD: mlx5_3: missing from this host");
  CHECK(result_for(middle, "--ports 8").findings.size() == 1);
  CHECK(first_line(middle, "--ports 7") == has("OK"));
  CHECK(first_line(middle, "--unused mlx5_3") == has("OK"));
  CHECK(first_line(middle, "--require mlx5_0") == "BAD: mlx5_3: missing from this host");
  middle.devices.emplace_back("mlx5_bond_0");
  CHECK(first_line(middle) == has("OK"));

  CHECK(first_line(healthy_host(7), "--ports 8") ==
        "BAD: the number of active ports is 7, but 8 is expected");
  CHECK(first_line(healthy_host(7), "--require mlx5_7") == "BAD: mlx5_7: missing from this host");

  observation container = healthy_host(6);
  for (const unsigned i : {4U, 3U, 1U, 0U}) remove_nic(container, i);
  CHECK(first_line(container) == has("OK"));
}

TEST_CASE("a slow loopback is bad only if it repeats, and nothing else explains it") {
  observation seen = healthy_host(4);
  std::vector<loopback_figures>& runs = seen.ports[2].loopbacks;
  runs = {{195}, {190}};
  CHECK(first_line(seen) == "BAD: mlx5_2: loopback 195 Gb/s, but siblings carry 390 Gb/s");
  CHECK(first_line(seen, "--loopback-rate 150") == has("OK"));
  runs = {{195}, {385}};
  CHECK(result_for(seen).findings.empty());
  runs = {{195}};
  CHECK(first_line(seen) == has("UNKNOWN: mlx5_2"));
  runs = {{195, 0.5}, {195, 0.45}};
  CHECK(first_line(seen) == has("OK"));
  CHECK(details(result_for(seen)) == has("busy CPUs"));
  runs = {{195, 0.5}, {195, 0.1}};
  CHECK(first_line(seen) == has("BAD: mlx5_2"));
  runs = {{195, 0, 180}, {195}};
  CHECK(first_line(seen) == has("OK"));
  CHECK(details(result_for(seen)) == has("other programs use the port"));
}

TEST_CASE("a fault outranks what could not be tested") {
  observation seen = healthy_host(3);
  seen.ports[0].loopback_setback = {false, "out of memory"};
  CHECK(first_line(seen) == "UNKNOWN: mlx5_0: loopback: out of memory");
  seen.ports[2].facts.state = "INIT";
  CHECK(first_line(seen) == "BAD: mlx5_2: the port is INIT");
}

TEST_CASE("the first line keeps to 80 characters of plain text") {
  observation seen = healthy_host(64);
  for (observed_port& port : seen.ports) port.facts.state = "DOWN";
  CHECK(first_line(seen) == "BAD: 64 ports: the port is DOWN");
  seen = healthy_host(3);
  seen.ports[0].facts.firmware = "\x1b[2J|" + std::string(200, 'x');
  seen.ports[1].facts.rate_gbps = 100;
  const std::string line = first_line(seen);
  CHECK(line.size() == 80);
  CHECK(line.starts_with("BAD: mlx5_0: firmware ?[2J?xxx"));
  CHECK(line.ends_with("... (+1 more)"));
}

TEST_CASE("a counter that is stuck at its maximum gets a note") {
  observation seen = healthy_host(1);
  seen.ports[0].facts.network = "InfiniBand";
  seen.ports[0].facts.reading.counters = {{"counters/link_downed", 255}};
  CHECK(details(result_for(seen)) == has("Note: mlx5_0: link_downed is at its maximum"));
}

TEST_CASE("slow ports are named even in the majority, but not beside one lucky port") {
  CHECK(first_line(host_carrying({390, 195, 195})) ==
        "BAD: mlx5_1, mlx5_2: loopback 195 Gb/s, but siblings carry 390 Gb/s");
  CHECK(first_line(host_carrying({390, 380, 250, 250, 250})) ==
        "BAD: mlx5_2, mlx5_3, mlx5_4: loopback 250 Gb/s, but siblings carry 380 Gb/s");
  CHECK(first_line(host_carrying({390, 260})) == has("BAD: mlx5_1: loopback 260"));
  const observation lucky = host_carrying({390, 260, 280});
  CHECK(result_for(lucky).findings.empty());
  CHECK(first_line(lucky, "--save host.toml") ==
        "UNKNOWN: mlx5_1: loopback 260 Gb/s, but the best sibling carries 390 Gb/s");
  CHECK(first_line(lucky, "--save host.toml --loopback-rate 250") == has("OK"));
}

TEST_CASE("cards with one chip but different boards are no siblings") {
  observation seen = host_with_rates({400, 400, 200, 200});
  for (const unsigned i : {2U, 3U}) seen.ports[i].facts.board = "storage";
  CHECK(first_line(seen) == "OK: 2 ports at 400 Gb/s, 2 at 200 Gb/s");
  seen.ports[3].facts.rate_gbps = 100;
  CHECK(first_line(seen) == "BAD: mlx5_3: rate 100 Gb/s, but its sibling has 200 Gb/s");
}

TEST_CASE("ports that share a PCIe link run apart the second time, and are judged by that") {
  observation seen = healthy_host(4);
  seen.ports[2].facts.root_port = seen.ports[3].facts.root_port = "0000:10:01.0";
  observed_port* const ports = seen.ports.data();
  CHECK(in_rounds({&ports[1], &ports[2], &ports[3]}) ==
        std::vector<std::vector<observed_port*>>{{&ports[1], &ports[2]}, {&ports[3]}});

  ports[2].loopbacks = ports[3].loopbacks = {{220}, {390}};
  CHECK(result_for(seen).findings.empty());
  ports[3].loopbacks = {{220}, {220}};
  CHECK(first_line(seen) == "BAD: mlx5_3: loopback 220 Gb/s, but siblings carry 390 Gb/s");
  ports[3].loopbacks = {{220}};
  CHECK(first_line(seen) == has("OK"));
  CHECK(details(result_for(seen)) == has("its shared PCIe link can explain"));
  CHECK(first_line(seen, "--loopback-rate 300") == has("UNKNOWN: mlx5_3"));
  ports[3].loopbacks = {{100}};
  CHECK(first_line(seen) == has("UNKNOWN: mlx5_3"));

  for (observed_port& each : seen.ports) each.facts.in_virtual_machine = true;
  CHECK(in_rounds({&ports[1], &ports[2]}).size() == 2);
}

TEST_CASE("a port's faster run alone is not held against its siblings") {
  observation seen = host_carrying({220, 220, 220});
  seen.ports[0].loopbacks = {{120}, {390}};
  CHECK(result_for(seen).findings.empty());
}

TEST_CASE("a missed --loopback-rate never passes") {
  observation seen = healthy_host(1);
  std::vector<loopback_figures>& runs = seen.ports[0].loopbacks;
  runs = {{195, 0, 40}, {195, 0, 40}};
  CHECK(first_line(seen, "--loopback-rate 350") == has("BAD: mlx5_0: loopback 195"));
  runs = {{195, 0, 160}, {195}};
  CHECK(first_line(seen, "--loopback-rate 350") == has("UNKNOWN: mlx5_0: loopback 195"));
  runs = {{195, 0.5}, {195, 0.5}};
  CHECK(first_line(seen, "--loopback-rate 350") == has("UNKNOWN: mlx5_0: loopback 195"));
}

TEST_CASE("a few bit errors and any pause storm warnings get only a note") {
  const observation few = host_with_rises({{"counters/symbol_error", 1, 30}});
  CHECK(first_line(few) == has("OK"));
  CHECK(details(result_for(few)) == has("Note: mlx5_0: symbol_error rose by 30"));
  CHECK(first_line(few, "--max-errors 0") == has("BAD"));
  const observation more = host_with_rises({{"counters/symbol_error", 1, 31}});
  CHECK(first_line(more) == "BAD: mlx5_0: symbol_error rose by 31 in the last 900 s");
  CHECK(first_line(more, "--window 1800") == has("OK"));
  CHECK(first_line(host_with_rises({{"counters/symbol_error", 31, 31}}), "--window 1800") ==
        has("BAD"));

  const counter_rise warnings{"ethtool/tx_pause_storm_warning_events", 99, 99};
  CHECK(first_line(host_with_rises({warnings}), "--max-errors 0") == has("OK"));
  for (const std::string name :
       {"ethtool/tx_pause_storm_error_events", "counters/link_error_recovery",
        "counters/local_link_integrity_errors"}) {
    const observation seen = host_with_rises({warnings, {name, 1, 1}});
    CHECK(first_line(seen) ==
          has("BAD: mlx5_0: " + name.substr(name.find('/') + 1) + " rose by 1"));
    CHECK(first_line(seen, "--max-errors 1") == has("OK"));
  }
}

TEST_CASE("a PCIe link that a hypervisor may have made up gets only a note") {
  observation seen = healthy_host(3);
  observed_port& port = seen.ports[1];
  port.facts.pcie = {2, "2.5 GT/s x1", true};
  CHECK(first_line(seen) == has("OK"));
  CHECK(details(result_for(seen)) == has("Note: mlx5_1: PCIe shows as 2.5 GT/s x1"));
  CHECK(first_line(seen, "--pcie 252") == has("OK"));
  CHECK(first_line(seen, "--loopback cuda") == has("BAD: mlx5_1: PCIe"));
  port.loopbacks.clear();
  CHECK(first_line(seen) == has("BAD: mlx5_1: PCIe"));
  port.facts.in_virtual_machine = true;
  CHECK(first_line(seen) == has("OK"));
  CHECK(first_line(seen, "--pcie 252") == has("UNKNOWN: mlx5_1: PCIe"));
  port.facts.pcie = {126, "32 GT/s x4", false};
  CHECK(first_line(seen) == has("BAD: mlx5_1: PCIe"));
}

TEST_CASE("a GPU driver's problem is judged by its kind, and by the GPUs on the bus") {
  using verbench::tools::driver_trouble;
  const auto verdict_with = [](driver_trouble trouble, std::size_t on_bus,
                               const std::string& flags) {
    observation seen = healthy_host(1);
    add_driver_report(seen.gpus, verbench::memory_kind::cuda,
                      {.step = "", .problem = "trouble", .trouble = trouble}, on_bus);
    return verdict_of(result_for(seen, flags).findings);
  };
  CHECK(verdict_with(driver_trouble::unsupported, 0, "") == verdict::ok);
  CHECK(verdict_with(driver_trouble::unsupported, 0, "--gpus 8") == verdict::bad);
  CHECK(verdict_with(driver_trouble::unsupported, 8, "") == verdict::unknown);
  CHECK(verdict_with(driver_trouble::no_library, 8, "") == verdict::ok);
  CHECK(verdict_with(driver_trouble::no_library, 8, "--gpus 8") == verdict::unknown);
  CHECK(verdict_with(driver_trouble::no_gpu, 8, "") == verdict::ok);
  CHECK(verdict_with(driver_trouble::no_gpu, 8, "--gpus 8") == verdict::bad);
  CHECK(verdict_with(driver_trouble::shortage, 8, "") == verdict::unknown);
  CHECK(verdict_with(driver_trouble::failure, 8, "") == verdict::bad);
}

TEST_SUITE_END();
