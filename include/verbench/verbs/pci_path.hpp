#pragma once
// What lies between a NIC and a GPU in the PCI tree.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <verbench/measure/memory_info.hpp>
#include <verbench/verbs/pci.hpp>
#include <verbench/verbs/pci_function.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

// From the PCIe specification. Linux's header has them as macros, which clash with libpci's.
inline constexpr std::uint32_t acs_capability = 0x0d;
inline constexpr std::uint32_t acs_redirect_bits = 0x4 | 0x8;  ///< Requests, and completions.
inline constexpr std::uint32_t ats_capability = 0x0f;
inline constexpr std::uint32_t ats_enable_bit = 0x8000;

/// How many bridges are above both functions.
inline std::size_t shared_levels(const pci_function& a, const pci_function& b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a.route, b.route).in1 - a.route.begin());
}

inline pci_distance distance_between(const pci_function& a, const pci_function& b) {
  if (!a.known() || !b.known()) return pci_distance::unknown;
  if (const std::size_t shared = shared_levels(a, b); shared != 0) {
    // Below one switch, each has only a downstream port and itself.
    const bool one_switch = std::max(a.route.size(), b.route.size()) <= shared + 2;
    return one_switch ? pci_distance::pix : pci_distance::pxb;
  }
  if (a.numa_node && b.numa_node && a.numa_node != b.numa_node) return pci_distance::sys;
  const auto root_bus = [](const pci_function& below) {
    return below.route.front().substr(0, below.route.front().rfind(':'));
  };
  return root_bus(a) == root_bus(b) ? pci_distance::phb : pci_distance::node;
}

/// An idle GPU lowers its link's speed, and the top speed is the lower of the two ends' maximums.
enum class link_speed : std::uint8_t { top, present };

/// The link above `below.route[level]`.
inline std::optional<gpu_link> link_above(const pci_function& below, std::size_t level,
                                          link_speed speed) {
  std::optional<pcie_link> link = read_pcie_link(below.folder_at(level), "current");
  const std::optional<pcie_link> lower = read_pcie_link(below.folder_at(level), "max");
  if (!link || !lower) return std::nullopt;
  if (speed == link_speed::top) {
    const pcie_link upper = read_pcie_link(below.folder_at(level - 1), "max").value_or(*lower);
    link->transfers_g = std::min(lower->transfers_g, upper.transfers_g);
  }
  return gpu_link{below.route[level], link->lanes, lower->lanes, link->transfers_g, link->gbps()};
}

/// Of the links that traffic between the two crosses, unless ACS diverts it.
inline std::optional<gpu_link> slowest_link_between(const pci_function& nic,
                                                    const pci_function& gpu, link_speed speed) {
  if (!nic.known() || !gpu.known()) return std::nullopt;
  std::optional<gpu_link> slowest;
  for (const pci_function* end : {&gpu, &nic}) {
    // The odd levels are the lower ends of links. The others are within a switch or the root.
    for (std::size_t level = shared_levels(nic, gpu) | 1; level < end->route.size(); level += 2) {
      const std::optional<gpu_link> link = link_above(*end, level, speed);
      if (link && (!slowest || link->gbps < slowest->gbps)) slowest = link;
    }
  }
  return slowest;
}

/// Sets `acs_redirects` and `acs_bridge`. With no switch in common, the traffic goes to the root
/// anyway.
inline void find_acs(const pci_function& nic, const pci_function& gpu, gpu_path& path) {
  path.acs_redirects = false;
  const std::size_t shared = shared_levels(nic, gpu);
  if (shared == 0) return;
  for (const pci_function* end : {&nic, &gpu}) {
    for (std::size_t level = shared; level + 1 < end->route.size(); ++level) {
      const std::optional<bool> redirects =
          capability_enables(end->folder_at(level), acs_capability, acs_redirect_bits);
      if (redirects != false) path.acs_redirects = redirects;
      if (redirects != true) continue;
      path.acs_bridge = end->route[level];
      return;
    }
  }
}

/// On x86, CPU feature 0x9f means a hypervisor. Anywhere, a real card has a root port above it.
inline bool in_virtual_machine(const pci_function& nic, std::string_view sys) {
  const std::string cpu = read_sysfs(std::string(sys), "devices/system/cpu/modalias").value_or("");
  return nic.route.size() == 1 ||
         (cpu.starts_with("cpu:type:x86") && cpu.find(",009F") != std::string::npos);
}

inline gpu_path path_between(const pci_function& nic, const pci_function& gpu,
                             std::string_view sys = "/sys") {
  gpu_path path{.distance = distance_between(nic, gpu), .bar1_bytes = gpu.bar1_bytes()};
  if (path.distance == pci_distance::unknown) return path;
  path.virtual_machine = in_virtual_machine(nic, sys);
  find_acs(nic, gpu, path);
  path.ats = capability_enables(nic.folder, ats_capability, ats_enable_bit);
  // "DMA" or "DMA-FQ". It is "identity" in pass-through, and without an IOMMU there is no group.
  path.iommu_translates =
      read_sysfs(nic.folder, "iommu_group/type").value_or("").starts_with("DMA");
  path.narrowest_link = slowest_link_between(nic, gpu, link_speed::top);
  return path;
}

}  // namespace verbench::detail
