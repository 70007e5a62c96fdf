#pragma once
// SRD, on EFA: addressed like UD, but acknowledged and resent, and with reads and writes.

#include <infiniband/verbs.h>

#include <cstddef>

#include <verbench/setup/transport/connected.hpp>
#include <verbench/verbs/efa.hpp>

namespace verbench::detail {
namespace srd {

inline void connect(endpoint& self, peer_monitor& peer, const addressing& local,
                    const addressing& remote) {
  state_masks masks = masks_of(IBV_QPT_UD);
  // A send that finds no receive is then resent until it does, as on RC.
  const auto device = efa::query(self.pd->context);
  if (device && device->has(efa::capability::rnr_retry))
    masks.to_send = IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY;

  for (std::size_t i = 0; i < self.qps.size(); ++i, ++peer.shared().progress) {
    const ibv_ah_attr route = route_of(self, i, local, remote);
    connect_qp(self.qps[i].qp, self.attributes_of(i), route, local.queues[i], {}, masks);
    // Even a side that posts nothing needs an AH: EFA refuses RDMA from a port for which it has
    // none.
    self.set_datagram_address(self.qps[i], route, facing_qp(self, remote, i).number, datagram_qkey);
  }
}

}  // namespace srd

template <>
inline constexpr transport_setup setup_for<connection_kind::srd>{
    create_qps, publish_qps, srd::connect, nullptr,
    [](ibv_context*, const ibv_device_attr_ex&) { return 0U; }};

}  // namespace verbench::detail
