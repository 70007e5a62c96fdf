#include "check/traits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include <fmt/format.h>

namespace verbench::tools::check {
namespace {

using found_level = std::optional<level>;

const std::vector<std::string_view> gid_words{"none", "link-local", "routable"};

level level_of(gid_scope scope) {
  return {static_cast<double>(scope), std::string(gid_words.at(static_cast<std::size_t>(scope)))};
}

level level_of(pci_distance distance) {
  return {-static_cast<double>(distance), std::string(name(distance))};
}

found_level rate_of(const port_facts& port) {
  return port.rate_gbps > 0 ? found_level(level_of_number(port.rate_gbps)) : std::nullopt;
}

found_level pcie_of(const port_facts& port) {
  return port.pcie ? found_level(level_of_number(std::floor(port.pcie->gbps))) : std::nullopt;
}

found_level firmware_of(const port_facts& port) {
  return port.firmware.empty() ? std::nullopt : found_level({0, port.firmware});
}

found_level gpu_distance_of(const port_facts& port) {
  if (!port.gpu || port.gpu->distance == pci_distance::unknown) return std::nullopt;
  return level_of(port.gpu->distance);
}

found_level gpu_pcie_of(const port_facts& port) {
  if (!port.gpu || !port.gpu->pcie_gbps) return std::nullopt;
  return level_of_number(std::floor(*port.gpu->pcie_gbps));
}

level read_gbps(const flag_value& given) {
  if (given.real() > 0) return level_of_number(given.real());
  throw_usage(given.flag + " must be more than 0", "use a number of Gb/s, such as 400");
}

level read_mtu(const flag_value& given) {
  return level_of_number(256U << given.one_of({"256", "512", "1024", "2048", "4096"}));
}

level read_network(const flag_value& given) {
  const std::vector<std::string_view> words{"InfiniBand", "RoCE", "iWARP", "EFA"};
  return {0, std::string(words[given.one_of(words)])};
}

level read_gid(const flag_value& given) {
  return level_of(static_cast<gid_scope>(1 + given.one_of({gid_words[1], gid_words[2]})));
}

level read_distance(const flag_value& given) {
  return level_of(static_cast<pci_distance>(given.one_of({"PIX", "PXB", "PHB", "NODE", "SYS"})));
}

constexpr std::array trait_table{
    trait{"network", "network", "", trait_kind::setting,
          [](const port_facts& port) { return found_level({0, port.network}); }, read_network,
          "NAME", "Each port is on this network: InfiniBand, RoCE, iWARP or EFA",
          "check the link type in the NIC's firmware settings"},
    trait{"rate", "rate", " Gb/s", trait_kind::trained, rate_of, read_gbps, "GBPS",
          "Each port runs at GBPS or more; a bond counts as the sum of its working members",
          "check its cable and its switch port"},
    trait{"mtu", "MTU", "", trait_kind::setting,
          [](const port_facts& port) { return found_level(level_of_number(port.mtu)); }, read_mtu,
          "BYTES", "Each port has this active RDMA MTU, from 256 to 4096",
          "check the MTU of its interface, or on InfiniBand the subnet manager's"},
    trait{"gid", "GID", "", trait_kind::trained,
          [](const port_facts& port) { return found_level(level_of(port.gid)); }, read_gid, "SCOPE",
          "Each port has a GID of this scope: link-local, or routable, which on RoCE needs an IP "
          "address",
          "give its interface an IP address"},
    trait{"pcie", "PCIe", " Gb/s", trait_kind::trained, pcie_of, read_gbps, "GBPS",
          "Each NIC's slowest PCIe link carries GBPS or more, such as 504 for 32 GT/s x16",
          "reseat the card, and compare LnkSta with LnkCap in lspci -vv"},
    trait{"firmware", "firmware", "", trait_kind::setting, firmware_of,
          [](const flag_value& given) { return level{0, given.text()}; }, "VERSION",
          "Each NIC has this firmware", "install the same firmware on all NICs of one part"},
    trait{"gpu-distance", "GPU distance", "", trait_kind::trained, gpu_distance_of, read_distance,
          "CLASS", "Each NIC has a GPU this near or nearer: PIX, PXB, PHB, NODE or SYS",
          "look for a missing GPU, or a card in the wrong slot, with verbench info"},
    trait{"gpu-pcie", "PCIe to its GPU", " Gb/s", trait_kind::trained, gpu_pcie_of, read_gbps,
          "GBPS", "The PCIe links between each NIC and its nearest GPU carry GBPS or more",
          "find the narrow link with verbench info, and reseat that card"},
    trait{"loopback-rate", "loopback", " Gb/s", trait_kind::measured,
          [](const port_facts& /*port*/) { return found_level(); }, read_gbps, "GBPS",
          "Each port carries GBPS or more in the loopback run",
          "run ib_write_bw --loopback on this NIC, which explains a slow run"},
};

}  // namespace

std::partial_ordering operator<=>(const level& a, const level& b) {
  if (a.rank != b.rank) return a.rank <=> b.rank;
  return ::strverscmp(a.word.c_str(), b.word.c_str()) <=> 0;
}

std::span<const trait> traits() { return trait_table; }

const trait& trait_named(std::string_view key) {
  return *std::ranges::find(trait_table, key, &trait::key);
}

level level_of_number(double number) { return {number, fmt::format("{:g}", number)}; }

}  // namespace verbench::tools::check
