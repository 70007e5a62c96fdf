#pragma once
// Finds the network interface of an Ethernet port's GID.

#include <ifaddrs.h>
#include <netpacket/packet.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include <verbench/error.hpp>
#include <verbench/verbs/address.hpp>

namespace verbench::detail {

/// The interfaces of this process's network namespace. A GID table also has the addresses of all
/// other namespaces, whose interfaces can have the same index and name as one of ours.
class net_interfaces {
 public:
  /// Finds none if a sandbox forbids netlink.
  net_interfaces() {
    ifaddrs* found = nullptr;
    if (::getifaddrs(&found) != 0) {
      fail_if_short_to("list the network interfaces");
      return;
    }
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, ::freeifaddrs);
    for (const ifaddrs* entry = found; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr) continue;
      const std::string alias = entry->ifa_name;  // Such as "eth0:1".
      add(alias.substr(0, alias.find(':')), *entry->ifa_addr);
    }
  }

  /// The name of the interface with this index, if `value` is one of its GIDs. Otherwise empty.
  [[nodiscard]] std::string owner_of(const gid& value, std::uint32_t index) const {
    const auto named = names_.find(index);
    return named != names_.end() && owns(named->second, value) ? named->second : "";
  }

  [[nodiscard]] bool owns(const std::string& name, const gid& value) const {
    return gids_.contains({name, value});
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return std::ranges::any_of(names_, [&](const auto& each) { return each.second == name; });
  }

 private:
  void add(const std::string& name, const sockaddr& address) {
    if (address.sa_family == AF_INET || address.sa_family == AF_INET6)
      gids_.emplace(name, socket_address(address).ip());
    if (address.sa_family != AF_PACKET) return;
    const auto& link = reinterpret_cast<const sockaddr_ll&>(address);
    names_[static_cast<std::uint32_t>(link.sll_ifindex)] = name;
    // iWARP's GID is the MAC address. RoCE's first is made from it (RFC 4291, appendix A).
    const auto* const mac = link.sll_addr;
    gids_.emplace(name, gid{mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]});
    gids_.emplace(name, gid{0xfe, 0x80, 0, 0, 0, 0, 0, 0, static_cast<std::uint8_t>(mac[0] ^ 2U),
                            mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]});
  }

  std::map<std::uint32_t, std::string> names_;
  std::set<std::pair<std::string, gid>> gids_;
};

}  // namespace verbench::detail
