#pragma once
// Connecting two endpoints, in our own dialect.

#include <cstddef>
#include <cstdint>

#include <verbench/control/connection.hpp>
#include <verbench/setup/connect_manual.hpp>
#include <verbench/setup/connect_rdma_cm.hpp>
#include <verbench/setup/endpoint.hpp>

namespace verbench::detail {

struct both_keys {
  message::keys local;
  message::keys peer;
};

inline message::keys keys_of(endpoint& self, control& peer) {
  message::keys keys;
  keys.address = publish(self, peer);
  if (self.credit_lines) {
    keys.credit_address = address_of(self.credit_lines->data());
    keys.credit_rkey = self.credit_lines->rkey();
  }
  keys.rx_depth = assured_receives(self.chosen);
  keys.post_list = self.chosen.post_list;
  keys.signal_interval = static_cast<std::uint16_t>(self.chosen.signal_interval);
  keys.pattern = self.deal.given.pattern;
  return keys;
}

/// Listeners take a free port, because iWARP shares its ports with TCP.
inline message::keys join_by_rdma_cm(endpoint& self, control& peer) {
  cm_joiner joiner(self, peer);
  const auto connect_from = [&](role dialler) {
    if (self.deal.side == dialler) {
      const std::uint16_t port = peer.expect<message::rendezvous>("its rdma_cm port").port;
      for (std::size_t i = 0; i < self.lanes.size(); ++i)
        joiner.dial(i, {self.deal.peer().end.address, port});
    } else {
      peer.send(message::rendezvous{joiner.listen(0)});
      joiner.answer();
    }
  };
  connect_from(role::client);
  // A datagram's address works in one direction only.
  if (self.deal.over(connection_kind::ud)) connect_from(role::server);
  message::keys mine = keys_of(self, peer);
  joiner.read_back(mine.address);
  return mine;
}

/// On return this side can send, but the peer may not be able to receive until after a barrier.
inline both_keys join(endpoint& self, control& peer) {
  both_keys keys;
  explaining_join(self, peer, [&] {
    const bool by_hand = !self.chosen.rdma_cm_queue_pairs;
    keys.local = by_hand ? keys_of(self, peer) : join_by_rdma_cm(self, peer);
    keys.peer = peer.trade(keys.local, "its queue pairs");
    aim_lanes(self, keys.peer.address);
    for (std::size_t i = 0; i < self.lanes.size(); ++i) {
      self.lanes[i].remote_credit = {keys.peer.credit_address + (i * sizeof(credit_line)),
                                     keys.peer.credit_rkey};
    }
    if (by_hand) join_by_hand(self, peer, keys.local.address, keys.peer.address);
  });
  return keys;
}

}  // namespace verbench::detail
