#pragma once
// Connecting two endpoints, in our own dialect.

#include <cstddef>
#include <cstdint>

#include <verbench/control/connection.hpp>
#include <verbench/setup/connect_rdma_cm.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/transport/connected.hpp>

namespace verbench::detail {

struct both_qp_infos {
  message::qp_info local;
  message::qp_info peer;
};

inline message::qp_info qp_info_of(endpoint& self, control_connection& peer) {
  message::qp_info keys;
  keys.address = publish(self, peer);
  if (self.credit_blocks) {
    keys.credit_address = address_of(self.credit_blocks->data());
    keys.credit_rkey = self.credit_blocks->rkey();
  }
  keys.rx_depth = assured_receives(self.chosen);
  keys.post_list = self.chosen.post_list;
  keys.signal_interval = static_cast<std::uint16_t>(self.chosen.signal_interval);
  keys.pattern = self.plan.opts.pattern;
  return keys;
}

/// Listeners take a free port, because iWARP shares its ports with TCP.
inline message::qp_info connect_by_rdma_cm(endpoint& self, control_connection& peer) {
  cm_connector connector(self, peer);
  const auto connect_from = [&](role connecting_side) {
    if (self.plan.side == connecting_side) {
      const std::uint16_t port = peer.expect<message::cm_port>("its rdma_cm port").port;
      for (std::size_t i = 0; i < self.qps.size(); ++i)
        connector.connect(i, {self.plan.peer().end.address, port});
    } else {
      peer.send(message::cm_port{connector.listen(0)});
      connector.answer();
    }
  };
  connect_from(role::client);
  // A datagram's address works in one direction only.
  if (self.plan.over(connection_kind::ud)) connect_from(role::server);
  message::qp_info mine = qp_info_of(self, peer);
  connector.read_back(mine.address);
  return mine;
}

/// On return this side can send, but the peer may not be able to receive until after a barrier.
inline both_qp_infos connect_qps(endpoint& self, control_connection& peer) {
  both_qp_infos keys;
  explain_connect_errors(self, peer, [&] {
    const bool manually = !self.chosen.rdma_cm_queue_pairs;
    keys.local = manually ? qp_info_of(self, peer) : connect_by_rdma_cm(self, peer);
    keys.peer = peer.swap_with_peer(keys.local, "its queue pairs");
    set_remote_addresses(self, keys.peer.address);
    for (std::size_t i = 0; i < self.qps.size(); ++i) {
      self.qps[i].remote_credit = {keys.peer.credit_address + (i * sizeof(credit_block)),
                                   keys.peer.credit_rkey};
    }
    if (manually) connect_manually(self, peer, keys.local.address, keys.peer.address);
  });
  return keys;
}

}  // namespace verbench::detail
