// Counters' names and values, on made-up sysfs trees and on the kernel's own interfaces.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <verbench/control/messages.hpp>
#include <verbench/verbs/counters.hpp>

#include "support/process.hpp"
#include "support/text.hpp"

namespace counters_test {
namespace {

using namespace support;           // NOLINT(google-build-using-namespace)
using namespace verbench::detail;  // NOLINT(google-build-using-namespace)
using names = std::vector<std::string>;

void write_file(const std::filesystem::path& path, const std::string& text = "") {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path) << text << '\n';
}

TEST_CASE("each driver's counters have their severity, for priorities 0 to 7 and no others") {
  using enum counter_severity;
  for (const auto& [name, severity] : {std::pair{"ethtool/rx_prio0_pause", expected},
                                       {"ethtool/tx_prio7_pause_duration", expected},
                                       {"ethtool/rx_prio8_pause", none},
                                       {"ethtool/rx_prio#_pause", none},
                                       {"ethtool/tx_prio3_bytes", none},
                                       {"ethtool/rx_prio3_discards", loss},
                                       {"ethtool/rx_corrected_bits_phy", expected},
                                       {"ethtool/rx_pcs_symbol_err_phy", fault},
                                       {"ethtool/tx_pause_storm_error_events", fault},
                                       {"ethtool/link_down_events_phy", flap},
                                       {"ethtool/tx_pfc_ena_frames_pri3", expected},
                                       {"ethtool/rx_fcs_err_frames", fault},
                                       {"ethtool/rx_priority_5_xoff.nic", expected},
                                       {"ethtool/rx_crc_errors.nic", fault},
                                       {"hw_counters/retrans_pkts", expected},
                                       {"hw_counters/retrans_timeout_events", loss},
                                       {"hw_counters/out_of_buffer", expected},
                                       {"counters/port_xmit_wait", expected},
                                       {"counters/link_error_recovery", fault},
                                       {"counters/link_downed", flap},
                                       {"net/carrier_down_count", flap},
                                       {"hw_counters/link_downed", none}}) {
    INFO(std::string(name));
    CHECK(severity_of(name) == severity);
    CHECK(trouble_shown_by(name).empty() == (severity == none));
  }
  std::set<std::string_view> seen;
  for (const known_counter& each : known_counters) CHECK(seen.insert(each.name).second);
}

TEST_CASE("a pattern matches whole names, with their source or without") {
  CHECK(counter_matches("rx_prio3_pause", "ethtool/rx_prio3_pause"));
  CHECK(counter_matches("[rt]x_prio?_pause", "ethtool/tx_prio3_pause"));
  CHECK(counter_matches("hw_counters/*", "hw_counters/np_cnp_sent"));
  CHECK(counter_matches("[0]: rx_bytes", "ethtool/[0]: rx_bytes"));
  CHECK(!counter_matches("rx_prio3_pause", "ethtool/rx_prio3_pause_duration"));
  CHECK(!counter_matches("counters/*", "hw_counters/np_cnp_sent"));
  CHECK(!counter_matches("*ethtool*", "ethtool/rx_prio3_pause"));
}

TEST_CASE("counters of single queues, and values that are no counters, are told from the rest") {
  for (const std::string name : {"rx0_packets", "tx63_xsk_xmit", "ch12_events", "ptp_tx0_bytes",
                                 "[7]: rx_ucast_bytes", "tx_queue_10_bytes", "rx-3.packets"})
    CHECK(is_per_queue("ethtool/" + name));
  for (const std::string name : {"rx_65_to_127_bytes_phy", "tx_queue_stopped", "ch_events"})
    CHECK(!is_per_queue("ethtool/" + name));
  CHECK(is_gauge("ethtool/outbound_pci_stalled_rd"));
  CHECK(is_gauge("ethtool/outbound_pci_stalled_wr"));
  for (const known_counter& each : known_counters) {
    CHECK(!is_per_queue(std::string(each.name)));
    CHECK(!is_gauge(std::string(each.name)));
  }
}

TEST_CASE("a counter has risen, stood still or stuck, and one that fell or vanished is unknown") {
  const scratch_folder port;
  const auto set = [&](const std::string& name, std::uint64_t value) {
    write_file(port / name, std::to_string(value));
  };
  for (const char* name : {"counters/port_rcv_errors", "hw_counters/dup_req", "hw_counters/fell",
                           "hw_counters/gone", "hw_counters/active_qps"})
    set(name, 255);
  set("counters/link_downed", 255);
  set("counters/symbol_error", 65530);
  const counter_snapshot before(port / ".");
  set("hw_counters/dup_req", 262);
  set("hw_counters/active_qps", 300);
  set("hw_counters/fell", 3);
  set("counters/symbol_error", 65535);
  std::filesystem::remove(port / "hw_counters/gone");

  verbench::host end;
  before.record_changes(end);
  REQUIRE(end.counters.size() == 2);
  CHECK(end.counters[0].name == "counters/symbol_error");
  CHECK(end.counters[0].increase == 5);
  CHECK(end.counters[1].name == "hw_counters/dup_req");
  CHECK(end.counters[1].increase == 7);
  CHECK(end.steady_counters == names{"counters/port_rcv_errors"});
  CHECK(end.stuck_counters == names{"counters/link_downed", "counters/symbol_error"});
}

TEST_CASE("the most counters that a snapshot keeps fit in one control message") {
  verbench::host end;
  const std::string longest = "ethtool/" + std::string(ETH_GSTRING_LEN, 'x');
  end.counters.assign(counter_snapshot::most_counters, {longest, ~std::uint64_t{0}});
  end.steady_counters.assign(counter_snapshot::most_counters, longest);
  frame_parser parser;
  parser.feed(frame_of(message::bye::of(end)));
  verbench::host received;
  wire::decode<message::bye>(parser.next().value().body).record_in(received);
  CHECK(received.counters.size() == counter_snapshot::most_counters);
  CHECK(received.steady_counters == end.steady_counters);
}

TEST_CASE("a VLAN on a bond leads to the members that belong to the device") {
  const scratch_folder net;
  for (const char* file : {"bond0.5/lower_bond0", "bond0/lower_eth0", "bond0/lower_eth1",
                           "eth0/device/infiniband/mlx5_0", "eth1/mtu"})
    write_file(net / file);
  CHECK(interfaces_below("bond0.5", "mlx5_0", net / ".") == names{"eth0", "eth1"});
  write_file(net / "eth1/device/infiniband/mlx5_1");
  CHECK(interfaces_below("bond0.5", "mlx5_0", net / ".") == names{"eth0"});
  CHECK(interfaces_below("eth1", "mlx5_1", net / ".") == names{"eth1"});
}

/// Runs a script in new user, network and mount namespaces.
finished run_in_namespaces(const std::string& script) {
  return run({"unshare", "-rnm", "sh", "-ec",
              "PATH=$PATH:/usr/sbin:/sbin; mount -t sysfs sysfs /sys;" + script});
}

constexpr const char* stack_of_interfaces = R"(
  ip link add name near0 index 4000 numrxqueues 3 numtxqueues 3 type veth peer name far0 index 4001
  ip link add name near1 index 5000 type veth peer name far1 index 5001
  ip link add name joined type bridge
  ip link add name top link joined type macvlan
  for end in 0 1; do ip link set near$end master joined up; ip link set far$end up; done
)";

bool is_in_namespaces() { return std::getenv("VERBENCH_IN_NAMESPACES") != nullptr; }

bool can_make_interfaces() {
  return is_in_namespaces() ||
         run_in_namespaces(std::string(stack_of_interfaces) + "ethtool --version").exit_code == 0;
}

TEST_CASE("the kernel's interfaces give what ethtool -S shows" *
          doctest::skip(!can_make_interfaces())) {
  if (!is_in_namespaces()) {
    const finished inside = run_in_namespaces(
        fmt::format("{} VERBENCH_IN_NAMESPACES=1 '{}' --test-case='*ethtool -S shows'",
                    stack_of_interfaces, std::filesystem::read_symlink("/proc/self/exe").string()));
    INFO(inside.err);
    CHECK(inside.out == has("ok 1 the kernel's"));
    CHECK(inside.exit_code == 0);
    return;
  }
  std::string ours = "NIC statistics:\n";
  for (const auto& [name, value] : ethtool("near0").statistics())
    ours += fmt::format("     {}: {}\n", name, value);
  CHECK(ours == run({"ethtool", "-S", "near0"}).out);
  CHECK(ours == has("peer_ifindex: 4001\n"));
  CHECK(ours == has("rx_queue_2_"));
  for (const char* without : {"lo", "absent", "a-name-that-is-far-too-long"})
    CHECK(ethtool(without).statistics().empty());

  const names members = interfaces_below("top", "rxe0");
  CHECK(members == names{"near0", "near1"});
  CHECK(counter_sources{"/absent", members}.read_all().at("ethtool/peer_ifindex") == 4001 + 5001);

  const counter_snapshot before("/absent", members);
  for (const char* end : {"far0", "far1", "far0"}) {
    for (const char* state : {"down", "up"}) run({"ip", "link", "set", end, state});
  }
  const std::vector<verbench::counter> risen = before.increases();
  REQUIRE(risen.size() == 1);
  CHECK(risen[0].name == "net/carrier_down_count");
  CHECK(risen[0].increase == 3);
  for (const auto& [name, value] : before.values()) CHECK(!contains(name, "queue"));
}

}  // namespace
}  // namespace counters_test
