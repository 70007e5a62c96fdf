#pragma once
// Multicast groups. A queue pair attaches to one, and on InfiniBand its port must also have joined.

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <vector>

#include <verbench/verbs/address.hpp>

#include "softnic/verbs/device.hpp"

namespace softnic {

inline constexpr std::uint32_t multicast_qpn = 0xffffff;

/// An MGID, or a multicast address of either IP family.
inline bool is_multicast(const gid_bytes& address) {
  return verbench::detail::is_ipv4(address) ? (address[12] & 0xf0) == 0xe0 : address[0] == 0xff;
}

/// Derived from the MGID, so that all processes agree without a subnet manager.
std::uint16_t multicast_lid(const gid_bytes& group);

/// A port's membership of a multicast group. It applies to every QP of this process.
struct membership {
  membership(const device& of, std::uint8_t port_number, const gid_bytes& mgid);
  membership(const membership&) = delete;
  membership& operator=(const membership&) = delete;
  ~membership();

  const device& model;
  const std::uint8_t port;
  const gid_bytes group;
};

/// The group that `route` addresses. If it addresses none, reports a violation and returns nothing.
std::optional<gid_bytes> group_named_by(const port_identity& from, const ibv_ah_attr& route);

/// The numbers of the node's QPs that receive from `group`. The caller holds the node's lock.
std::vector<std::uint32_t> group_members(node_header& peer, const port_identity& from,
                                         const gid_bytes& group);

}  // namespace softnic
