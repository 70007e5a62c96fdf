#pragma once
// UD: each QP has an address handle for the peer's QP, or for a multicast group.

#include <cstddef>

#include <verbench/setup/connect_rdma_cm.hpp>
#include <verbench/setup/transport/connected.hpp>
#include <verbench/verbs/multicast.hpp>

namespace verbench::detail {
namespace ud {

/// The default is perftest's group, or an IPv4 group on a port with an IPv4 GID. In a ping-pong the
/// client receives on the next group, so that neither side receives its own messages.
inline gid group_for(const run_plan& plan) {
  gid group{0xff, 0x01, 0, 0, 0, 0x02, 0xc9, 0x85};
  if (is_ipv4(plan.local().end.address))
    group = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239, 2, 201, 0};
  group = plan.opts.multicast_group.value_or(group);
  if (plan.latency() && plan.side == role::client) ++group.back();
  return group;
}

/// A multicast receiver joins its group here, and publishes the group as its address.
inline addressing publish(endpoint& self, peer_monitor& peer) {
  const run_plan& plan = self.plan;
  addressing local = publish_qps(self, peer);
  if (plan.opts.multicast && plan.is_target()) {
    local.multicast = true;
    local.gid = group_for(plan);
    local.lid = self.receive_group.emplace(plan.device, local.gid, peer.limit_for_one_step()).lid();
    local.queues.front().number = multicast_qpn;
  }
  return local;
}

inline void connect(endpoint& self, peer_monitor& peer, const addressing& local,
                    const addressing& remote) {
  connect_each_qp(self, peer, local, remote);
  for (std::size_t i = 0; self.plan.sends() && i < self.qps.size(); ++i, ++peer.shared().progress) {
    self.set_datagram_address(self.qps[i], route_of(self, i, local, remote),
                              facing_qp(self, remote, i).number, datagram_qkey);
  }
  if (self.receive_group) self.receive_group->attach(self.qps.front().qp);
  // A sender joins too, or InfiniBand's switches would have no route from its port to the group.
  if (remote.multicast)
    self.send_group.emplace(self.plan.device, remote.gid, peer.limit_for_one_step());
}

}  // namespace ud

template <>
inline constexpr transport_setup setup_for<connection_kind::ud>{
    create_qps, ud::publish, ud::connect, connect_by_rdma_cm,
    [](ibv_context*, const ibv_device_attr_ex& device) {
      return device.odp_caps.per_transport_caps.ud_odp_caps;
    }};

}  // namespace verbench::detail
