#pragma once
// Two hosts with the rails8 profiles, in one process.

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <map>

#include "rig.hpp"

namespace rig {

inline constexpr std::uint32_t rail_depth = 64;

/// `setup` starts with what follows "rails8" in the profile's name, as in "-ib nic-down=3".
inline shape rail_nic(const std::string& setup, int nic = 3, std::optional<int> rank = {}) {
  const bool names_profile = setup.starts_with('-');
  return {.setup = "profile=rails8" + std::string(names_profile ? "" : " ") + setup,
          .depth = rail_depth,
          .cq_entries = rail_depth,
          .device = "soft" + std::to_string(nic),
          .rank = rank};
}

/// Two connected NICs, each on a host with a setup of its own.
struct rail_pair : strangers {
  using change = std::function<void(ibv_qp_attr&)>;

  rail_pair(const shape& for_a, const shape& for_b, const change& of_a = {},
            const change& of_b = {})
      : strangers(for_a, for_b) {
    a.make_ready(of_a);
    b.make_ready(of_b);
  }

  [[nodiscard]] ibv_wc_status write() const { return a.carry_out(a.make(IBV_WR_RDMA_WRITE)); }
};

/// What `ethtool -S` would show. Empty if the interface refuses.
inline std::map<std::string, std::uint64_t> ethtool_statistics(const std::string& interface) {
  constexpr std::size_t room = 256;
  struct {
    std::uint32_t command = ETHTOOL_GSSET_INFO, reserved = 0;
    std::uint64_t mask = 1U << ETH_SS_STATS;
    std::uint32_t count = 0;
  } sets;
  struct {
    std::uint32_t command = ETHTOOL_GSTRINGS, set = ETH_SS_STATS, count = 0;
    std::array<std::array<char, ETH_GSTRING_LEN>, room> names{};
  } strings;
  struct {
    std::uint32_t command = ETHTOOL_GSTATS, count = 0;
    std::array<std::uint64_t, room> values{};
  } statistics;
  const descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto ask = [&](void* command) {
    ifreq call{};
    interface.copy(call.ifr_name, IFNAMSIZ - 1);
    call.ifr_data = static_cast<char*>(command);
    return ::ioctl(socket.get(), SIOCETHTOOL, &call) == 0;
  };
  std::map<std::string, std::uint64_t> found;
  if (!ask(&sets) || sets.count > room || !ask(&strings) || !ask(&statistics)) return found;
  for (std::size_t i = 0; i < sets.count; ++i)
    found[strings.names.at(i).data()] = statistics.values.at(i);
  return found;
}

/// A counter of a NIC: a file of its port if the name has a slash, and otherwise one of ethtool's.
inline std::uint64_t rail_counter(const shape& nic, const std::string& name) {
  use_host(nic);
  if (name.find('/') == std::string::npos) return ethtool_statistics("eth" + nic.device).at(name);
  const auto value =
      read_sysfs_number<std::uint64_t>("/sys/class/infiniband/" + nic.device + "/ports/1", name);
  if (!value) throw std::runtime_error("there is no counter " + name);
  return *value;
}

}  // namespace rig
