#pragma once
// How fast a port's link is. ibv_query_port alone is often wrong: it gives one member of a bond,
// NDR for XDR before rdma-core 49, and on most Ethernet NICs at most 100 Gb/s before Linux 6.6.

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <system_error>

#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// Each is 0 if unknown.
struct link_rate {
  double nominal_gbps = 0;      ///< As it is sold: 40 for 4X QDR.
  double data_gbps = 0;         ///< After line coding: 32 for 4X QDR.
  double bond_member_gbps = 0;  ///< Set if the rates above are the sum of several links.
};

/// The nominal rate, such as 100 for 4X EDR. 0 for an unknown width or speed.
template <class PortAttributes>
double signalling_rate_gbps(const PortAttributes& link) {
  // Each width or speed code has one bit set. These arrays are indexed by that bit.
  constexpr std::array lanes{1, 4, 8, 12, 2};
  constexpr std::array lane_gbps{2.5, 5.0, 10.0, 10.0, 14.0, 25.0, 50.0, 100.0, 200.0};
  const unsigned speed = [&]() -> unsigned {
    // Only newer rdma-core has this member, hence the template.
    if constexpr (requires { link.active_speed_ex; }) {
      if (link.active_speed_ex != 0) return link.active_speed_ex;
    }
    return link.active_speed;
  }();
  const auto width_bit = static_cast<std::size_t>(std::countr_zero(unsigned{link.active_width}));
  const auto speed_bit = static_cast<std::size_t>(std::countr_zero(speed));
  if (width_bit >= lanes.size() || speed_bit >= lane_gbps.size()) return 0;
  return lanes[width_bit] * lane_gbps[speed_bit];
}

/// The rate from a port's width and speed. `port_folder` is the port's folder in sysfs.
inline link_rate rate_of_lanes(const ibv_port_attr& link, const std::string& port_folder) {
  double rate = signalling_rate_gbps(link);
  if (rate == 0) return {};  // sysfs would call this SDR.
  rate = std::max(rate, read_sysfs_number<double>(port_folder, "rate").value_or(0));
  if (link.link_layer == IBV_LINK_LAYER_ETHERNET) return {rate, rate};
  // InfiniBand's nominal rate includes the line coding for SDR, DDR, QDR and FDR.
  if (link.active_speed == 16) return {rate, rate * 64 / 66};  // FDR
  return {rate, link.active_speed != 0 && link.active_speed <= 4 ? rate * 8 / 10 : rate};
}

/// The rate of an Ethernet port from its network interface. Empty if that has no speed.
inline std::optional<link_rate> rate_of_interface(const std::string& name,
                                                  const std::string& folder = "/sys/class/net") {
  const auto gbps_of = [&](const std::string& interface) {
    return read_sysfs_number<int>(folder, interface + "/speed").value_or(0) / 1000.0;
  };
  const double whole = gbps_of(name);  // Of a bond, the sum of the members that can send.
  if (whole <= 0) return std::nullopt;

  double member = 0;
  int rdma_devices = 0;
  std::istringstream members(read_sysfs(folder, name + "/bonding/slaves").value_or(""));
  for (std::string each; members >> each;) {
    member = std::max(member, gbps_of(each));
    std::error_code absent;
    if (std::filesystem::exists(std::filesystem::path(folder) / each / "device/infiniband", absent))
      ++rdma_devices;
  }
  if (member == 0 || member >= whole) return link_rate{whole, whole};
  // A NIC that bonds in hardware shows one RDMA device. Otherwise each device has only its own
  // link.
  if (rdma_devices > 1) return link_rate{member, member};
  return link_rate{whole, whole, member};
}

}  // namespace verbench::detail
