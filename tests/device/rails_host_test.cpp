// What a host with a rails8 profile shows of itself: ports, PCI, interfaces, counters and name.

#include <netdb.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include <verbench/verbs/pci_function.hpp>
#include <verbench/verbs/pci_path.hpp>
#include <verbench/verbs/rdma_cm.hpp>

#include "rails.hpp"
#include "softnic/model/parse_setup.hpp"

using namespace rig;

namespace {

/// All that sets a NIC apart from a healthy one.
std::string look_of(const port& nic) {
  const verbench::host seen = nic.identity();
  return fmt::format("{} {} Gb/s, MTU {}, PCIe {:.0f}, {} GIDs, {}", nic.state(),
                     seen.line_rate_gbps, bytes_of(nic.link.active_mtu), seen.pcie_gbps,
                     nic.gids().size(), seen.firmware);
}

std::map<std::string, std::string> looks_of_host(const std::string& setup) {
  use_host(rail_nic(setup));
  std::map<std::string, std::string> looks;
  for (const port& nic : open_ports("")) looks[nic.device_name()] = look_of(nic);
  return looks;
}

/// How much each counter rises in `action`.
std::vector<std::uint64_t> rises(const shape& nic, const std::vector<std::string>& names,
                                 const std::function<void()>& action) {
  std::vector<std::uint64_t> found(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) found[i] -= rail_counter(nic, names[i]);
  action();
  for (std::size_t i = 0; i < names.size(); ++i) found[i] += rail_counter(nic, names[i]);
  return found;
}

using counts = std::vector<std::uint64_t>;

/// Five writes of 2 KiB with DSCP 26, on devices that are closed afterwards.
std::function<void()> five_writes(const shape& from, const shape& to) {
  return [=] {
    const rail_pair pair(from, to, [](ibv_qp_attr& v) { v.ah_attr.grh.traffic_class = 106; });
    for (int i = 0; i < 5; ++i)
      REQUIRE(pair.a.carry_out(pair.a.make(IBV_WR_RDMA_WRITE, 2048)) == IBV_WC_SUCCESS);
  };
}

std::uint64_t monotonic_ms() {
  return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                    std::chrono::milliseconds(1));
}

}  // namespace

TEST_CASE("rails: each fault changes one thing about the NICs that it names") {
  const std::string healthy = "ACTIVE 400 Gb/s, MTU 4096, PCIe 504, 4 GIDs, 28.39.1002";
  const std::map<std::string, std::string> faulty{
      {"nic-down", "DOWN 40 Gb/s, MTU 4096, PCIe 504, 4 GIDs, 28.39.1002"},
      {"nic-slow", "ACTIVE 200 Gb/s, MTU 4096, PCIe 504, 4 GIDs, 28.39.1002"},
      {"nic-mtu", "ACTIVE 400 Gb/s, MTU 1024, PCIe 504, 4 GIDs, 28.39.1002"},
      {"nic-narrow", "ACTIVE 400 Gb/s, MTU 4096, PCIe 126, 4 GIDs, 28.39.1002"},
      {"nic-no-gid", "ACTIVE 400 Gb/s, MTU 4096, PCIe 504, 0 GIDs, 28.39.1002"},
      {"nic-firmware", "ACTIVE 400 Gb/s, MTU 4096, PCIe 504, 4 GIDs, 28.36.1010"},
      {"nic-weak", healthy}};
  std::map<std::string, std::string> expected;
  for (int nic = 0; nic < 8; ++nic) expected["soft" + std::to_string(nic)] = healthy;
  for (const auto& fault : faulty) {
    INFO(fault.first);
    expected["soft0"] = expected["soft6"] = fault.second;
    CHECK(looks_of_host(fmt::format("{0}=0 {0}=6", fault.first)) == expected);
  }
  expected.erase("soft6");
  expected["soft0"] = healthy;
  CHECK(looks_of_host("nic-missing=6") == expected);
  CHECK(looks_of_host("nics=2").size() == 2);

  auto mixed = looks_of_host("-mixed nic-slow=5");
  CHECK(mixed["soft4"].starts_with("ACTIVE 100 Gb/s"));
  CHECK(mixed["soft5"].starts_with("ACTIVE 50 Gb/s"));
  CHECK(mixed["soft9"] == healthy);
  CHECK(looks_of_host("-ib")["soft7"] == "ACTIVE 400 Gb/s, MTU 4096, PCIe 504, 1 GIDs, 28.39.1002");
}

TEST_CASE("rails: NICs are in PCI order on two NUMA nodes, each rail beside its GPU") {
  use_host(rail_nic("-mixed gpus=8"));
  std::string nodes;
  std::string gpus;
  std::vector<std::string> addresses;
  for (const port& nic : open_ports("")) {
    CHECK(nic.software());
    nodes += std::to_string(nic.numa_node().value_or(9));
    addresses.push_back(nic.pci_address());
    const pci_function own = pci_function::at(nic.pci_address());
    for (std::uint32_t gpu = 0; gpu < 8; ++gpu) {
      if (distance_between(own, pci_function::at(softnic::gpu_pci_address(gpu))) ==
          verbench::pci_distance::pix)
        gpus += std::to_string(gpu);
    }
    gpus += ',';
  }
  CHECK(nodes == "0000001111");
  CHECK(gpus == "0,1,2,3,,,4,5,6,7,");
  CHECK(std::ranges::is_sorted(addresses));
}

TEST_CASE("rails: each NIC has an interface, whose subnet leads rdma_cm to it") {
  use_host(rail_nic("nic-down=5"));
  const port nic = open_ports("soft3").front();
  CHECK(nic.interface() == "ethsoft3");
  CHECK(read_sysfs(nic.port_folder(), "gid_attrs/ndevs/5") == "ethsoft3");
  CHECK(!read_sysfs(nic.port_folder(), "gid_attrs/ndevs/2"));
  std::array<char, IF_NAMESIZE> name{};
  REQUIRE(::if_indextoname(::if_nametoindex("ethsoft3"), name.data()) != nullptr);
  CHECK(std::string(name.data()) == "ethsoft3");
  CHECK(::if_nametoindex("lo") == 1);
  CHECK(ethtool_statistics("ethsoft8").empty());

  const auto resolve = [](const char* address) -> std::string {
    const cm_events events;
    const owned<rdma_cm_id> id = events.create_id(RDMA_PS_TCP);
    socket_address destination = resolve_host(address, 1).front();
    REQUIRE(rdma_resolve_addr(id.get(), nullptr, destination.get(), 0) == 0);
    if (rdma_resolve_route(id.get(), 0) != 0) return "unreachable";
    return fmt::format("{} {}", ibv_get_device_name(id->verbs->device),
                       to_text(socket_address(*rdma_get_local_addr(id.get())).ip()));
  };
  CHECK(resolve("127.103.0.9") == "soft3 127.103.0.1");
  CHECK(resolve("127.0.0.1") == "soft0 127.0.0.1");
  CHECK(resolve("127.105.0.9") == "unreachable");
}

TEST_CASE("rails: bytes and pauses are counted at the priority of the DSCP") {
  const shape sender = rail_nic("paused=1");
  const shape receiver = rail_nic("pausing=1");
  const std::vector<std::string> names{
      "tx_prio3_bytes",          "rx_prio3_bytes",    "tx_prio0_bytes", "rx_prio3_pause",
      "rx_prio3_pause_duration", "rx_pause_ctrl_phy", "tx_prio3_pause", "tx_pause_ctrl_phy"};
  const auto traffic = five_writes(sender, receiver);
  CHECK(rises(sender, names, traffic) == counts{10240, 0, 0, 5, 10, 5, 0, 0});
  CHECK(rises(receiver, names, traffic) == counts{0, 10240, 0, 0, 0, 0, 5, 5});
  const shape infiniband = rail_nic("-ib paused=1");
  CHECK(rises(infiniband, {"counters/port_xmit_wait", "counters/port_xmit_data"},
              five_writes(infiniband, rail_nic("-ib"))) == counts{5, 2560});
  CHECK(ethtool_statistics("ibsoft3").empty());
}

TEST_CASE("rails: the receiver counts ECN marks, and the sender CNPs") {
  const std::vector<std::string> names{"hw_counters/np_ecn_marked_roce_packets",
                                       "hw_counters/np_cnp_sent", "hw_counters/rp_cnp_handled",
                                       "hw_counters/rp_cnp_ignored"};
  const shape plain = rail_nic("");
  const shape marking = rail_nic("ecn=1");
  const shape ignoring = rail_nic("ecn-ignored=1");
  CHECK(rises(plain, names, five_writes(plain, plain)) == counts{0, 0, 0, 0});
  CHECK(rises(plain, names, five_writes(marking, plain)) == counts{5, 5, 0, 0});
  CHECK(rises(plain, names, five_writes(plain, marking)) == counts{0, 0, 5, 0});
  CHECK(rises(ignoring, names, five_writes(ignoring, plain)) == counts{0, 0, 0, 5});
}

TEST_CASE("rails: errors and repeated flaps follow the clock, so all processes agree") {
  const auto counts_every = [](std::uint64_t ms, std::uint64_t at_boot, const shape& nic,
                               const std::string& name) {
    const std::uint64_t before = monotonic_ms();
    const std::uint64_t count = rail_counter(nic, name) - at_boot;
    return count >= before / ms && count <= monotonic_ms() / ms;
  };
  CHECK(counts_every(10, 0, rail_nic("nic-errors=3"), "rx_crc_errors_phy"));
  CHECK(counts_every(10, 0, rail_nic("-ib nic-errors=3"), "counters/symbol_error"));
  CHECK(rail_counter(rail_nic("nic-errors=2"), "rx_crc_errors_phy") == 0);
  CHECK(counts_every(2000, 1, rail_nic("nic-flap=3"), "link_down_events_phy"));
  CHECK(rail_counter(rail_nic("nic-flap=2"), "link_down_events_phy") == 0);

  const shape quick = rail_nic("nic-flap=3 flap-every=20 flap-for=5");
  CHECK(counts_every(20, 1, quick, "counters/link_downed"));
  for (int samples = 0; samples < 40;) {
    const std::uint64_t ms = monotonic_ms();
    const std::optional<std::string> carrier = read_sysfs("/sys/class/net/ethsoft3", "carrier");
    if (monotonic_ms() != ms) continue;
    CHECK(carrier == (ms % 20 < 5 ? "0" : "1"));
    ++samples;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST_CASE("cluster: a rank has its host's name, which resolves to loopback") {
  const auto name_of = [](std::optional<int> rank) {
    use_host(rail_nic("cluster=2,4", 0, rank));
    utsname system{};
    std::array<char, 256> name{};
    REQUIRE(::uname(&system) == 0);
    REQUIRE(::gethostname(name.data(), name.size()) == 0);
    CHECK(std::string(name.data()) == system.nodename);
    return std::string(name.data());
  };
  CHECK(name_of(1) == "gpu001");
  CHECK(name_of(20) == "gpu011");
  CHECK(to_text(open_ports("soft2").front().gids().back().value) == "127.102.0.11");
  addrinfo numeric_only{};  // So that a failure sends no query.
  numeric_only.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  REQUIRE(::getaddrinfo("gpu002", nullptr, &numeric_only, &found) == 0);
  CHECK(to_text(socket_address(*found->ai_addr).ip()) == "127.0.0.1");
  ::freeaddrinfo(found);
  CHECK(name_of({}) == read_sysfs("/proc/sys/kernel", "hostname"));
}

TEST_CASE("rails: a fault that would have no effect is refused") {
  const std::map<std::string, std::string> refusals{
      {"nic-down=0", "nic-down needs the profile rails8"},
      {"cluster=1,1", "--cluster needs the profile rails8"},
      {"profile=rails8 cluster=4", "use RANKS_PER_HOST,HOSTS_PER_LEAF"},
      {"profile=rails8 cluster=0,1", "RANKS_PER_HOST takes a whole number from 1"},
      {"profile=rails8 nic-down=8", "nic-down takes a NIC from 0 to 7"},
      {"profile=rails8 nics=2 nic-slow=2", "nic-slow takes a NIC from 0 to 1"},
      {"profile=rails8 nics=9", "nics is more than the profile has"},
      {"profile=rails8-ib ecn=1", "ecn needs RoCE"},
      {"profile=rails8 weak-spine=1", "weak-spine needs --cluster"},
      {"profile=rails8 cluster=1,1 weak-rail=1", "weak-rail needs weak-leaf"},
      {"profile=rails8 flap-for=5", "flap-every, flap-for and flap-after need nic-flap"},
      {"profile=rails8 nic-flap=0 flap-every=300", "flap-for must be less than flap-every"},
      {"profile=rails8 nic-miscabled=7", "nic-miscabled needs a next NIC"},
      {"profile=rails8 bad-flow-label=0", "bad-flow-label takes a whole number from 1"}};
  for (const auto& refusal : refusals) {
    INFO(refusal.first);
    CHECK_THROWS_WITH(softnic::parse_setup(refusal.first),
                      doctest::Contains(refusal.second.c_str()));
  }
}
