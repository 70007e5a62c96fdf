// What is read of a host from sysfs and procfs, on made-up trees with the kernel's layout.

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include <doctest/doctest.h>

#include <verbench/memory/host_buffer.hpp>
#include <verbench/verbs/counters.hpp>
#include <verbench/verbs/port.hpp>

#include "support/process.hpp"

namespace sysfs_test {
namespace {

using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

bool host_has_2048_cpus = false;

class tree {
 public:
  [[nodiscard]] std::string root() const { return folder_ / "."; }

  void write(const std::string& file, const std::string& text) const {
    const std::filesystem::path path = folder_ / file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }

  void add_pci_function(const std::string& folder, const std::string& speed, int lanes) const {
    const std::string address = std::filesystem::path(folder).filename();
    write(folder + "/uevent", "DRIVER=pcieport\nPCI_SLOT_NAME=" + address + "\nMODALIAS=pci:v0");
    write(folder + "/current_link_speed", speed);
    write(folder + "/current_link_width", std::to_string(lanes));
  }

 private:
  support::scratch_folder folder_;
};

TEST_CASE(
    "an InfiniBand rate leaves out the line coding, and sysfs knows XDR when verbs does not") {
  const tree port;
  ibv_port_attr link{};
  link.link_layer = IBV_LINK_LAYER_INFINIBAND;
  link.active_width = 2;
  link.active_speed = 4;
  port.write("rate", "40 Gb/sec (4X QDR)");
  CHECK(rate_of_lanes(link, port.root()).nominal_gbps == 40);
  CHECK(rate_of_lanes(link, port.root()).data_gbps == 32);
  link.active_speed = 128;
  port.write("rate", "800 Gb/sec (4X XDR)");
  CHECK(rate_of_lanes(link, port.root()).data_gbps == 800);
  link.active_speed = 0;
  port.write("rate", "10 Gb/sec (4X SDR)");
  CHECK(rate_of_lanes(link, port.root()).data_gbps == 0);
}

TEST_CASE("a bond has the rate of its working members, if one RDMA device has them all") {
  const tree net;
  const auto whole_and_member = [&] {
    const link_rate found = rate_of_interface("bond0", net.root()).value();
    return std::pair(found.data_gbps, found.bond_member_gbps);
  };
  net.write("bond0/bonding/slaves", "eth2 eth3");
  net.write("bond0/speed", "400000");
  net.write("eth2/speed", "200000");
  net.write("eth3/speed", "200000");
  net.write("eth2/device/infiniband/mlx5_bond_0/node_type", "1: CA");
  CHECK(whole_and_member() == std::pair(400.0, 200.0));

  SUBCASE("one member is down") {
    net.write("eth2/speed", "-1");
    net.write("bond0/speed", "200000");
    CHECK(whole_and_member() == std::pair(200.0, 0.0));
  }
  SUBCASE("each member has its own RDMA device") {
    net.write("eth3/device/infiniband/mlx5_1/node_type", "1: CA");
    CHECK(whole_and_member() == std::pair(200.0, 0.0));
  }
  SUBCASE("no speed is known") {
    for (const char* unknown : {"-1", "4294967295", "0"}) {
      net.write("bond0/speed", unknown);
      CHECK_FALSE(rate_of_interface("bond0", net.root()));
    }
  }
}

TEST_CASE("a GID is ours only if the interface with its index has its address") {
  const net_interfaces ours;
  const auto owner = [&](const char* address, std::uint32_t index) {
    return ours.owner_of(parse_ip(address).value(), index);
  };
  CHECK(owner("127.0.0.1", 1) == "lo");
  CHECK(owner("fe80::200:ff:fe00:0", 1) == "lo");  // From lo's MAC address, which is all zeros.
  CHECK(owner("127.0.0.99", 1).empty());
  CHECK(owner("127.0.0.1", 2).empty());
}

TEST_CASE("PCIe is as slow as the slowest link up to the root") {
  const tree sys;
  const std::string root_port = "pci0000:16/0000:16:01.0";
  const std::string switch_up = root_port + "/0000:17:00.0";
  const std::string switch_down = switch_up + "/0000:18:00.0";
  const std::string nic = switch_down + "/0000:19:00.0";
  sys.write("pci0000:16/uevent", "");
  for (const std::string& each : {root_port, switch_up, switch_down, nic})
    sys.add_pci_function(each, "32.0 GT/s PCIe", 16);
  std::filesystem::create_directory_symlink(nic, sys.root() + "/device");
  const auto slowest = [&] { return slowest_pcie_link(sys.root() + "/device").value(); };
  CHECK(slowest().gbps() == doctest::Approx(504.1).epsilon(0.001));
  CHECK(slowest().bridge.empty());

  for (const std::string& each : {root_port, switch_up})
    sys.add_pci_function(each, "16.0 GT/s PCIe", 8);
  CHECK(slowest().gbps() == doctest::Approx(126.0).epsilon(0.001));
  CHECK(slowest().bridge == "0000:17:00.0");

  sys.add_pci_function(nic, "Unknown", 0);  // A virtual function.
  CHECK(slowest().lanes == 8);
  CHECK(pcie_link{64, 16}.gbps() == 1024);
}

TEST_CASE("a 32-bit counter that wraps has risen, and a file that only falls has not") {
  const tree port;
  port.write("hw_counters/packet_seq_err", "4294967290");
  port.write("hw_counters/active_qps", "9");
  port.write("hw_counters/out_of_buffer", "4294967290");
  port.write("hw_counters/lifespan", "12");
  port.write("counters/port_xmit_wait", "4294967295");
  const counter_snapshot before(port.root());
  port.write("hw_counters/packet_seq_err", "4");
  port.write("hw_counters/active_qps", "3");
  port.write("hw_counters/out_of_buffer", "unreadable");
  port.write("hw_counters/lifespan", "20");
  port.write("counters/port_xmit_wait", "0");
  const std::vector<verbench::counter> risen = before.increases();
  REQUIRE(risen.size() == 1);
  CHECK(risen[0].name == "hw_counters/packet_seq_err");
  CHECK(risen[0].increase == 10);
  CHECK(before.renewed().increases().empty());
}

TEST_CASE("without pages of 2 MiB, huge pages have the system's default size") {
  const tree host;
  host.write("proc/meminfo", "HugePages_Surp:        0\nHugepagesize:     524288 kB");
  CHECK_THROWS_WITH(huge_page_buffer(std::size_t{1} << 45, host.root()),
                    doctest::Contains("needs 65536 free pages of 512 MiB"));
}

TEST_CASE("a host may have more than 1,024 CPUs") {
  CHECK(parse_cpu_list("1023-1024,8191") == std::vector<std::uint32_t>{1023, 1024, 8191});
  host_has_2048_cpus = true;
  CHECK(allowed_cpus() == std::vector<std::uint32_t>{1500});
  host_has_2048_cpus = false;
}

}  // namespace
}  // namespace sysfs_test

/// Takes the place of the C library's. Linux refuses a set that has no room for every possible CPU.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sched_getaffinity(pid_t thread, std::size_t bytes, cpu_set_t* cpus) noexcept {
  std::memset(cpus, 0, bytes);
  if (!sysfs_test::host_has_2048_cpus)
    return ::syscall(SYS_sched_getaffinity, thread, bytes, cpus) < 0 ? -1 : 0;
  if (bytes < CPU_ALLOC_SIZE(2048)) {
    errno = EINVAL;
    return -1;
  }
  CPU_SET_S(1500, bytes, cpus);
  return 0;
}
