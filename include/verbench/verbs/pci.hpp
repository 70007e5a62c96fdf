#pragma once
// The PCIe links between a device and its root port.

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

struct pcie_link {
  double transfers_g = 0;  ///< GT/s on each lane.
  std::uint32_t lanes = 0;
  /// The PCI address of the bridge at the link's lower end. Empty for the device's own link.
  std::string bridge{};

  /// After line coding, and before the overhead of packets. From 64 GT/s on there is no coding.
  [[nodiscard]] double gbps() const {
    if (transfers_g >= 64) return transfers_g * lanes;
    return transfers_g * lanes * (transfers_g < 8 ? 0.8 : 128.0 / 130);
  }
};

/// What follows `key` on its line of a sysfs folder's uevent file. Empty if there is no such line.
inline std::string uevent_value(const std::string& folder, std::string_view key) {
  const std::string events = read_sysfs(folder, "uevent").value_or("");
  const std::size_t found = events.find(key);
  if (found == std::string::npos) return {};
  const std::size_t start = found + key.size();
  return events.substr(start, events.find('\n', start) - start);
}

/// Such as "0000:17:00.0". Empty if the sysfs folder is not that of a PCI function.
inline std::string pci_address_of(const std::string& folder) {
  return uevent_value(folder, "PCI_SLOT_NAME=");
}

/// The sysfs folder of an RDMA device's PCI function. A subfunction's folder is inside that one.
inline std::string pci_folder_of(const ibv_device& device) {
  const std::string folder = std::string(device.ibdev_path) + "/device";
  return uevent_value(folder, "MODALIAS=").starts_with("auxiliary:") ? folder + "/.." : folder;
}

/// The link of the PCI function with this sysfs folder. `which` is "current" or "max". A virtual
/// function has no current link.
inline std::optional<pcie_link> read_pcie_link(const std::string& folder,
                                               const std::string& which) {
  const auto speed = read_sysfs_number<double>(folder, which + "_link_speed");
  const auto lanes = read_sysfs_number<std::uint32_t>(folder, which + "_link_width");
  if (!speed || lanes.value_or(0) == 0) return std::nullopt;
  return pcie_link{*speed, *lanes};
}

/// The slowest link from a PCI function up to the root, and of equal ones the nearest. In sysfs
/// each function's folder is inside that of its bridge.
inline std::optional<pcie_link> slowest_pcie_link(std::string folder) {
  std::optional<pcie_link> slowest = read_pcie_link(folder, "current");
  for (;;) {
    folder += "/..";
    const std::string bridge = pci_address_of(folder);
    if (bridge.empty()) return slowest;
    const std::optional<pcie_link> link = read_pcie_link(folder, "current");
    if (link && (!slowest || link->gbps() < slowest->gbps()))
      slowest = {link->transfers_g, link->lanes, bridge};
  }
}

}  // namespace verbench::detail
