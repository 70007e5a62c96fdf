#pragma once
// Finds the network interfaces that own an Ethernet port's link. Only they count pauses and bad
// frames: a VLAN or a bond above them does not.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/os/ethtool.hpp>
#include <verbench/verbs/net_interfaces.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

inline constexpr const char* interfaces_folder = "/sys/class/net";

/// The interfaces at the bottom of `top`'s stack, without those of RDMA devices other than
/// `device`. A NIC that bonds in hardware has one device for all members. Otherwise each member has
/// its own.
inline std::vector<std::string> interfaces_below(const std::string& top, const std::string& device,
                                                 const std::string& folder = interfaces_folder) {
  std::vector<std::string> found;
  std::set<std::string> seen{top};
  for (std::vector<std::string> open{top}; !open.empty();) {
    const std::string name = open.back();
    open.pop_back();
    const std::string own_folder = fmt::format("{}/{}", folder, name);
    bool is_lowest = true;
    for (const std::string& entry : names_in(own_folder)) {
      constexpr std::string_view link = "lower_";
      if (!entry.starts_with(link)) continue;
      is_lowest = false;
      if (seen.insert(entry.substr(link.size())).second) open.push_back(entry.substr(link.size()));
    }
    const std::vector<std::string> devices = names_in(own_folder + "/device/infiniband");
    const bool is_foreign = !devices.empty() && std::ranges::count(devices, device) == 0;
    if (is_lowest && (name == top || !is_foreign)) found.push_back(name);
  }
  std::ranges::sort(found);
  return found;
}

/// Empty on InfiniBand, and if the port has no interface in this network namespace.
inline std::vector<std::string> physical_interfaces(const port& device) {
  if (!device.ethernet()) return {};
  const net_interfaces ours;
  for (int index = 0; index < device.link.gid_tbl_len; ++index) {
    const std::string name =
        read_sysfs(device.port_folder(), fmt::format("gid_attrs/ndevs/{}", index)).value_or("");
    if (name.empty()) continue;
    if (ours.has(name)) {
      // Another namespace may have an interface of the same name.
      const std::optional<gid_entry> entry = device.gid_at(static_cast<std::uint32_t>(index));
      if (!entry || !ours.owns(name, entry->value)) continue;
    } else if (ethtool(name).statistics().empty()) {
      continue;  // It is in another namespace, and not merely hidden by a ban on netlink.
    }
    return interfaces_below(name, device.device_name());
  }
  return {};
}

}  // namespace verbench::detail
