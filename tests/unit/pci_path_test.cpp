// Distances, pairs and paths between NICs and GPUs, on made-up trees with the kernel's layout.

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <verbench/gpu/nearest.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/explain_slow.hpp>

#include "support/process.hpp"
#include "support/text.hpp"

namespace pci_path_test {
namespace {

using namespace verbench;          // NOLINT(google-build-using-namespace)
using namespace verbench::detail;  // NOLINT(google-build-using-namespace)
using support::has;
using functions = std::vector<pci_function>;

class machine {
 public:
  [[nodiscard]] std::string sys() const { return folder_ / "sys"; }

  /// `route` is the addresses from the root port down, as "BUS:DEVICE". Links are 32 GT/s x16.
  pci_function add(const std::string& model, const std::string& route, int numa_node = 0) {
    std::filesystem::create_directories(sys() + "/bus/pci/devices");
    std::string folder = sys() + "/devices/pci0000:" + route.substr(0, 2);
    std::string place;
    for (const std::string& each : support::words(route)) {
      place = each;
      folder += '/' + address(place);
      if (!std::filesystem::create_directories(folder)) continue;
      std::filesystem::create_directory_symlink(folder, link_to(place));
      const bool is_end = route.ends_with(place);
      write(place, "uevent",
            fmt::format("PCI_ID={}\nPCI_SLOT_NAME={}\n", is_end ? model : "", address(place)));
      write(place, "numa_node", fmt::format("{}\n", numa_node));
      set_link(place, "max", 32, 16);
      set_link(place, "current", 32, 16);
      set_capability(place, 0x19, 0);
    }
    return pci_function::at(address(place), sys());
  }

  void write(const std::string& place, const std::string& file, const std::string& text) const {
    const std::filesystem::path path = link_to(place) + '/' + file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }

  void set_link(const std::string& place, const std::string& which, double speed, int lanes) const {
    write(place, which + "_link_speed", fmt::format("{:.1f} GT/s PCIe\n", speed));
    write(place, which + "_link_width", fmt::format("{}\n", lanes));
  }

  /// The list is AER at 0x100, and then this capability at 0xf24.
  void set_capability(const std::string& place, char id, unsigned control) const {
    std::string config(4096, '\0');
    config.replace(0x100, 4, "\x01\x00\x42\xf2", 4);
    config[0xf24] = id;
    config[0xf28] = config[0xf29] = '\xff';  // What it can do, as opposed to what is on.
    config[0xf2a] = static_cast<char>(control);
    config[0xf2b] = static_cast<char>(control >> 8);
    write(place, "config", config);
  }

  [[nodiscard]] gpu_path path(const pci_function& nic, const pci_function& gpu) const {
    return path_between(nic, gpu, sys());
  }

 private:
  static std::string address(const std::string& place) {
    return "0000:" + place + (place.find('.') == std::string::npos ? ".0" : "");
  }
  [[nodiscard]] std::string link_to(const std::string& place) const {
    return sys() + "/bus/pci/devices/" + address(place);
  }

  support::scratch_folder folder_;
};

/// For each of `side`, the indices of its partners in `others`: "0 1 2,3".
std::string pairs(const functions& side, const functions& others, const functions& usable) {
  std::vector<std::string> all;
  for (const pci_function& each : side) {
    std::vector<std::ptrdiff_t> indices;
    for (const std::string& partner : partners_of(each, side, usable, others))
      indices.push_back(std::ranges::find(others, partner, &pci_function::address) -
                        others.begin());
    all.push_back(fmt::format("{}", fmt::join(indices, ",")));
  }
  return fmt::format("{}", fmt::join(all, " "));
}

std::string pairs(const functions& side, const functions& others) {
  return pairs(side, others, others);
}

TEST_CASE("each class of distance follows from the two routes and the NUMA nodes") {
  machine host;
  const pci_function nic = host.add("nic", "10:01 11:00 12:00 13:00 14:00 15:00");
  const auto distance_to = [&](const std::string& route, int node = 0) {
    const pci_function gpu = host.add("gpu", route, node);
    CHECK(distance_between(gpu, nic) == distance_between(nic, gpu));
    return name(distance_between(nic, gpu));
  };
  CHECK(distance_to("10:01 11:00 12:00 13:00 14:01 16:00") == "PIX");
  CHECK(distance_to("10:01 11:00 12:01 17:00") == "PXB");
  CHECK(distance_to("10:01 11:00 12:02 18:00 19:00 1a:00") == "PXB");
  CHECK(distance_to("10:02 20:00") == "PHB");
  CHECK(distance_to("30:01 31:00") == "NODE");
  CHECK(distance_to("40:01 41:00", -1) == "NODE");
  CHECK(distance_to("80:01 81:00", 1) == "SYS");
  for (const char* absent : {"0000:99:00.0", ""})
    CHECK(distance_between(nic, pci_function::at(absent, host.sys())) == pci_distance::unknown);
  CHECK(pci_function::at("0000:16:00.5", host.sys()).address() == "0000:16:00.0");  // A partition.
}

TEST_CASE("two NICs and two GPUs that share a switch make two pairs, as in a DGX A100") {
  machine host;
  const functions gpus{host.add("gpu", "00:01 01:00 02:00 03:00 04:00 07:00"),
                       host.add("gpu", "00:01 01:00 02:04 08:00 09:10 0d:00 0e:00 0f:00"),
                       host.add("gpu", "80:01 81:00 82:00 83:00 84:00 87:00", 1),
                       host.add("gpu", "80:01 81:00 82:00 83:00 84:01 90:00", 1)};
  const functions nics{host.add("nic", "00:01 01:00 02:08 10:00 11:00 12:00"),
                       host.add("nic", "00:01 01:00 02:04 08:00 09:00 0c:00"),
                       host.add("nic", "60:03 61:00"),  // For storage, of the same model.
                       host.add("nic", "80:01 81:00 82:04 8b:00 8c:01 94:00", 1),
                       host.add("nic", "80:01 81:00 82:04 8b:00 8c:00 8d:00", 1)};
  // NIC 1 and GPU 1 are PXB too, but share a lower switch. NICs 3 and 4 go by their addresses.
  CHECK(pairs(nics, gpus) == "0 1 0,1 3 2");
  CHECK(pairs(gpus, nics) == "0 1 4 3");
}

TEST_CASE("in a flat tree NIC k takes GPU k, whatever is down or hidden") {
  machine host;
  functions gpus;
  functions nics;
  for (int k = 0; k < 4; ++k) {
    gpus.push_back(host.add("gpu", fmt::format("00:1{}", k), -1));
    nics.push_back(host.add("nic", fmt::format("00:0{}", k + 4), -1));
  }
  CHECK(pairs(nics, gpus) == "0 1 2 3");
  CHECK(pairs(gpus, nics) == "0 1 2 3");
  CHECK(pairs(gpus, nics, {nics[1], nics[2], nics[3]}) == "1 1 2 3");
  CHECK(pairs(nics, gpus, {gpus[0], gpus[1]}) == "0 1 1 1");
  CHECK(partners_of(gpus[2], with_hidden({gpus[2]}, host.sys()), nics, nics) ==
        std::vector{nics[2].address()});
  CHECK(host.path(nics[0], gpus[0]).virtual_machine);

  SUBCASE("a NIC of another model displaces none") {
    nics.push_back(host.add("slow nic", "00:01", -1));
    CHECK(pairs(nics, gpus) == "0 1 2 3 0,1,2,3");
    CHECK(pairs(gpus, nics) == "0,4 1,4 2,4 3,4");
  }
  SUBCASE("neighbours share a GPU, as the functions of one card should") {
    gpus.resize(2);
    CHECK(pairs(nics, gpus) == "0 0 1 1");
    CHECK(pairs(gpus, nics) == "0,1 2,3");
  }
}

TEST_CASE("ACS counts on the bridges between the two, and is unknown without root") {
  machine host;
  const pci_function nic = host.add("nic", "10:01 11:00 12:00 13:00");
  const pci_function gpu = host.add("gpu", "10:01 11:00 12:01 14:00");
  host.set_capability("10:01", 0x0d, 0x1d);  // Above both.
  host.set_capability("12:00", 0x0d, 0x01);  // Source validation alone.
  CHECK(host.path(nic, gpu).acs_redirects == false);
  CHECK(host.path(nic, gpu).ats == false);
  CHECK(host.path(nic, host.add("gpu", "10:02 20:00")).acs_redirects == false);

  host.write("12:00", "config", std::string(64, '\0'));
  host.write("13:00", "config", std::string(64, '\0'));
  CHECK_FALSE(host.path(nic, gpu).acs_redirects.has_value());
  CHECK_FALSE(host.path(nic, gpu).ats.has_value());

  host.set_capability("12:01", 0x0d, 0x08);
  host.set_capability("13:00", 0x0f, 0x8000);
  CHECK(host.path(nic, gpu).acs_bridge == "0000:12:01.0");
  CHECK(host.path(nic, gpu).ats == true);

  std::string looped(4096, '\0');
  looped[0x103] = 0x10;
  host.write("13:00", "config", looped);
  CHECK(host.path(nic, gpu).ats == false);
}

TEST_CASE("a path has the NIC's IOMMU, the GPU's BAR1, and a link that idling does not slow") {
  machine host;
  const pci_function nic = host.add("nic", "10:01 11:00 12:00 13:00");
  const pci_function gpu = host.add("gpu", "10:01 11:00 12:01 14:00");
  CHECK(host.path(nic, gpu).iommu_translates == false);
  CHECK_FALSE(host.path(nic, gpu).virtual_machine);
  host.write("13:00", "iommu_group/type", "DMA-FQ\n");
  host.write("14:00", "resource",
             "0x00000000fa000000 0x00000000faffffff 0x0000000000040200\n"
             "0x0000380000000000 0x000038000fffffff 0x000000000014220c\n"
             "0x0000000000000000 0x0000000000000000 0x0000000000000000\n"
             "0x0000380010000000 0x0000380011ffffff 0x000000000014220c\n");
  host.set_link("11:00", "current", 8, 1);  // The switch's uplink is not on the path.
  host.set_link("12:01", "max", 16, 16);
  host.set_link("14:00", "current", 2.5, 8);
  const gpu_path path = host.path(nic, gpu);
  CHECK(path.iommu_translates == true);
  CHECK(path.bar1_bytes == 256U << 20);
  const gpu_link link = path.narrowest_link.value();
  CHECK(link.pci_address == "0000:14:00.0");
  CHECK(link.lanes == 8);
  CHECK(link.gbps == doctest::Approx(126.03).epsilon(0.001));
  CHECK(slowest_link_between(nic, gpu, link_speed::present).value().gbps == 16);
  CHECK(host.path(nic, host.add("gpu", "10:02 20:00")).narrowest_link.value().lanes == 1);
}

/// Writes at `gbps` over a link of 400 Gb/s, into the server's GPU, which has a faultless path.
result writes_to_a_gpu(double gbps) {
  result run;
  run.variant = {test_kind::bandwidth, verb_kind::write};
  run.local.line_rate_gbps = run.peer.line_rate_gbps = 400;
  run.settings.mtu = 4096;
  run.peer.memory.kind = memory_kind::cuda;
  run.peer.memory.path = {.distance = pci_distance::pix,
                          .acs_redirects = false,
                          .iommu_translates = false,
                          .narrowest_link = gpu_link{"GPU", 16, 16, 32, 504}};
  row& done = run.rows.emplace_back();
  done.size = 65536;
  done.bandwidth = bandwidth_figures{.share_of_line_rate = gbps / 400};
  return run;
}

std::string at_start(const result& run) {
  return fmt::format("{}", fmt::join(explain_gpu_paths(run), "\n"));
}

std::string at_end(const result& run) {
  return fmt::format("{}", fmt::join(explain_result(run, false), "\n"));
}

TEST_CASE("what is known to be bad is said before the run, and only named after a slow one") {
  result run = writes_to_a_gpu(100);
  gpu_path& path = run.peer.memory.path;
  run.peer.pcie_gbps = 126;  // An uplink that this traffic does not cross.
  CHECK(at_start(run).empty());
  CHECK(at_end(run) == has("one core or queue pair"));
  CHECK(at_end(run) == has("nothing on the PCIe path between the GPU and the NIC (PIX)"));

  path.distance = pci_distance::sys;
  path.iommu_translates = true;
  path.narrowest_link = {"GPU", 4, 16, 32, 126};
  CHECK(explain_gpu_paths(run).size() == 3);
  CHECK(at_start(run) == has("has 4 of its 16 lanes of 32 GT/s and carries only 126 Gb/s"));
  CHECK(at_end(run) ==
        "at 65536 bytes this is 25% of the line rate of 400 Gb/s; the path to the server's GPU may "
        "be the limit\non the server, what was noted above can explain it: the distance (SYS), the "
        "IOMMU, the x4 link");

  run.peer.memory.allocation = "managed";
  CHECK(at_start(run).empty());
}

TEST_CASE("what may be harmless is said only of a slow run") {
  using change = void (*)(gpu_path&);
  const std::vector<std::pair<change, std::string>> cases{
      {[](gpu_path& path) { path.distance = pci_distance::phb; }, "share no PCIe switch (PHB)"},
      {[](gpu_path& path) { path.acs_redirects.reset(); }, "unknown, needs root"},
      {[](gpu_path& path) { path.bar1_bytes = 256U << 20; }, "BAR1 is only 256 MiB"},
      {[](gpu_path& path) { path.loaded_link = {"GPU", 16, 16, 8, 126}; }, "ran at only 8 GT/s"},
      {[](gpu_path& path) { path.acs_redirects = path.ats = true; }, "except what uses ATS"},
      {[](gpu_path& path) { path = {pci_distance::node, true}; }, "may show a false PCI tree"},
      {[](gpu_path& path) { path = {}; }, "path between the GPU and the NIC is unknown"}};
  for (const auto& [how, text] : cases) {
    INFO(text);
    result slow = writes_to_a_gpu(100);
    how(slow.peer.memory.path);
    CHECK(at_start(slow).empty());
    CHECK(at_end(slow) == has(text));
    result fast = writes_to_a_gpu(390);
    fast.peer = slow.peer;
    CHECK(at_end(fast).empty());
  }
}

TEST_CASE("a link's speed is not blamed if the GPU had gone idle") {
  for (const double gbps : {5, 100}) {
    result run = writes_to_a_gpu(gbps);
    run.peer.memory.path.loaded_link = {"GPU", 16, 16, 2.5, 32};
    CHECK(at_end(run) == has("nothing on the PCIe path"));
  }
}

TEST_CASE("the source of a read's data is the side that posts nothing") {
  result run = writes_to_a_gpu(100);
  CHECK_FALSE(support::contains(at_end(run), "source"));
  run.settings.reversed = true;
  CHECK(at_end(run) == has("the server's GPU is the source"));
  run.variant.verb = verb_kind::read;
  CHECK_FALSE(support::contains(at_end(run), "source"));
  run.settings.reversed = false;
  CHECK(at_end(run) == has("the server's GPU is the source"));
}

TEST_CASE("status 11 points to the peer's GPU, and status 4 only to this side's") {
  result run = writes_to_a_gpu(0);
  run.peer.memory.path.acs_redirects.reset();
  const auto message_for = [&](ibv_wc_status status) {
    ibv_wc failed{};
    failed.status = status;
    const loop_args args{};
    loop_result found;
    found.problem = loop_error::of(loop_error::kind::send_completion, failed);
    return std::string(diagnose({run, args, found, 0, 0, 0, {}}).what());
  };
  CHECK(message_for(IBV_WC_REM_OP_ERR) == has("could not reach its GPU's memory"));
  CHECK(message_for(IBV_WC_REM_OP_ERR) == has("the server, suspect ACS (unknown, needs root);"));
  CHECK_FALSE(support::contains(message_for(IBV_WC_LOC_PROT_ERR), "GPU"));
  run.peer.memory = {};
  run.peer.perftest_version = "6.29";
  CHECK(message_for(IBV_WC_REM_OP_ERR) == has("if it uses a GPU"));
}

}  // namespace
}  // namespace pci_path_test
