#pragma once

#include <infiniband/ib.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include <verbench/verbs/address.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::detail {

inline constexpr std::uint32_t multicast_qpn = 0xffffff;

inline bool is_multicast(const gid& address) {
  return is_ipv4(address) ? address[12] >> 4 == 0xe : address[0] == 0xff;
}

/// A port's membership of a multicast group.
///
/// InfiniBand switches forward a group only to ports that have joined it, and rdma_cm needs an IP
/// address on the port to join. On Ethernet a join only informs IGMP-snooping switches. Linux can
/// join there only with an IPv4 source and group, so other groups are used without a join.
class multicast_membership {
 public:
  multicast_membership(const port& device, const gid& group, const wait_limit& wait) {
    std::memcpy(group_.raw, group.data(), group.size());
    const std::vector<rdma_address> addresses = rdma_addresses();
    const auto source = std::ranges::find_if(addresses, [&](const rdma_address& each) {
      return each.device == device.device_name() && each.port == device.number &&
             (!device.ethernet() || (is_ipv4(each.ip) && is_ipv4(group)));
    });
    if (source != addresses.end()) {
      join(source->ip, device.ethernet(), group, wait);
    } else if (!device.ethernet()) {
      throw_unsupported(device.label() + " has no IP address, which rdma_cm needs to join a group",
                        "give its IPoIB interface one");
    }
  }

  multicast_membership(const multicast_membership&) = delete;
  multicast_membership& operator=(const multicast_membership&) = delete;
  ~multicast_membership() {
    if (attached_ != nullptr) ibv_detach_mcast(attached_, &group_, lid_);
  }

  [[nodiscard]] std::uint16_t lid() const { return lid_; }

  /// `qp` must outlive this.
  void attach(ibv_qp* qp) {
    check_code(ibv_attach_mcast(qp, &group_, lid_), "attach a queue pair to a multicast group");
    attached_ = qp;
  }

 private:
  void join(const ip_address& source, bool ethernet, const gid& group, const wait_limit& wait) {
    id_ = events_.emplace().create_id(RDMA_PS_UDP);
    check_errno(rdma_bind_addr(id_.get(), socket_address(source, 0).get()), "bind an rdma_cm id");
    socket_address as_ip(group, 0);
    sockaddr_ib as_gid{};  // rdma_cm would map an IP address into IPoIB's range of groups.
    as_gid.sib_family = AF_IB;
    std::memcpy(&as_gid.sib_addr, group.data(), group.size());
    sockaddr* const address = ethernet ? as_ip.get() : reinterpret_cast<sockaddr*>(&as_gid);
    check_errno(rdma_join_multicast(id_.get(), address, nullptr), "join " + to_text(group));
    const cm_event joined = events_->expect(RDMA_CM_EVENT_MULTICAST_JOIN, wait);
    if (!ethernet) lid_ = joined.datagram.ah_attr.dlid;
  }

  ibv_gid group_{};
  std::uint16_t lid_ = 0;
  std::optional<cm_events> events_;
  owned<rdma_cm_id> id_;  ///< Destroying it leaves the group.
  ibv_qp* attached_ = nullptr;
};

}  // namespace verbench::detail
