#pragma once
// Connecting two endpoints, by hand or through rdma_cm.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>

#include <fmt/format.h>

#include <verbench/kernel/poster.hpp>
#include <verbench/protocol/control.hpp>
#include <verbench/protocol/endpoint.hpp>
#include <verbench/verbs/cm.hpp>

namespace verbench::detail {

struct both_keys {
  message::keys local;
  message::keys peer;
};

inline message::keys keys_of(const endpoint& self) {
  const path_side& local = self.deal.local();
  message::keys keys;
  keys.address.lid = local.port.lid;
  if (local.port.needs_gid || self.deal.peer().port.needs_gid) {
    keys.address.gid_index = local.end.gid_index;
    keys.address.gid = local.end.address;
  }
  keys.address.rkey = self.payload->rkey();
  std::minstd_rand random(std::random_device{}());
  for (const lane& each : self.lanes) {
    const auto psn = static_cast<std::uint32_t>(random() & 0xffffff);
    keys.address.queues.push_back({each.qp->qp_num, psn, address_of(each.exposed)});
  }
  if (self.credit_lines) {
    keys.credit_address = address_of(self.credit_lines->data());
    keys.credit_rkey = self.credit_lines->rkey();
  }
  keys.rx_depth = self.chosen.rx_depth;
  keys.post_list = self.chosen.post_list;
  keys.signal_interval = static_cast<std::uint16_t>(self.chosen.signal_interval);
  return keys;
}

inline both_keys swap_keys(endpoint& self, control& peer, const message::keys& mine) {
  const message::keys theirs = peer.trade(mine, "its queue pairs");
  if (theirs.address.queues.size() != self.lanes.size()) wire::malformed();
  for (std::size_t i = 0; i < self.lanes.size(); ++i) {
    self.lanes[i].remote = {theirs.address.queues[i].memory, theirs.address.rkey};
    self.lanes[i].remote_credit = {theirs.credit_address + (i * sizeof(credit_line)),
                                   theirs.credit_rkey};
  }
  return {mine, theirs};
}

inline void address_datagrams(endpoint& self, lane& to, ibv_ah_attr route, std::uint32_t qpn,
                              std::uint32_t qkey) {
  self.address_handles.push_back(
      own(ibv_create_ah(self.pd.get(), &route), "create an address handle"));
  to.remote_ah = self.address_handles.back().get();
  to.remote_qpn = qpn;
  to.remote_qkey = qkey;
}

inline both_keys join_by_hand(endpoint& self, control& peer) {
  both_keys keys = swap_keys(self, peer, keys_of(self));
  const addressing& local = keys.local.address;
  const addressing& remote = keys.peer.address;
  const ibv_ah_attr route = route_between(self.deal.device, local, remote);
  for (std::size_t i = 0; i < self.lanes.size(); ++i) {
    lane& each = self.lanes[i];
    connect_by_hand(each.qp, self.terms(), route, local.queues[i], remote.queues[i]);
    if (each.qp->qp_type == IBV_QPT_UD) {
      address_datagrams(self, each, route, remote.queues[i].number, datagram_qkey);
    }
    ++peer.shared().progress;
  }
  return keys;
}

/// Lanes connect one at a time, so that both sides number them alike. Listeners take a free port,
/// because iWARP shares its ports with TCP.
class cm_joiner {
 public:
  cm_joiner(endpoint& self, control& peer)
      : self_(self),
        peer_(peer),
        events_(self.cm.emplace()),
        datagram_(self.deal.variant.connection == connection_kind::ud),
        space_(datagram_ ? RDMA_PS_UDP : RDMA_PS_TCP),
        source_(self.deal.local().end.address, 0) {}

  both_keys join() {
    const bool client = self_.deal.side == role::client;
    client ? dial() : answer();
    // A datagram's address works in one direction only.
    if (datagram_) client ? answer() : dial();
    message::keys mine = keys_of(self_);
    read_back(mine.address);
    return swap_keys(self_, peer_, mine);
  }

 private:
  void answer() {
    const owned<rdma_cm_id> listener = events_.try_listen(source_, space_);
    if (!listener) fail_to("listen through rdma_cm on " + to_text(source_.ip()));
    peer_.send(message::rendezvous{ntohs(rdma_get_src_port(listener.get()))});
    for (const lane& each : self_.lanes) {
      // The confirmation of one lane may trail the request for the next.
      owned<rdma_cm_id> requester;
      while (!requester)
        requester = expect(RDMA_CM_EVENT_CONNECT_REQUEST, RDMA_CM_EVENT_ESTABLISHED).requester;
      rdma_cm_id* id = self_.cm_ids.emplace_back(std::move(requester)).get();
      if (datagram_) {
        make_datagram_ready(id, each.qp);
        rdma_conn_param parameters = cm_parameters(each.qp, self_.terms());
        check_errno(rdma_accept(id, &parameters), "answer an rdma_cm lookup");
      } else {
        cm_accept(id, each.qp, self_.terms());
      }
      ++peer_.shared().progress;
    }
    while (!datagram_ && established_ < self_.lanes.size()) expect(RDMA_CM_EVENT_ESTABLISHED);
  }

  void dial() {
    const std::uint16_t port = peer_.expect<message::rendezvous>("its rdma_cm port").port;
    const socket_address destination(self_.deal.peer().end.address, port);
    for (lane& each : self_.lanes) {
      rdma_cm_id* id = self_.cm_ids.emplace_back(events_.create_id(space_)).get();
      resolve_route(events_, id, source_.get(), destination, peer_.patience_for_one_step());
      if (datagram_) {
        make_datagram_ready(id, each.qp);
        rdma_conn_param parameters = cm_parameters(each.qp, self_.terms());
        check_errno(rdma_connect(id, &parameters), "start an rdma_cm lookup");
        const rdma_ud_param found = expect(RDMA_CM_EVENT_ESTABLISHED).datagram;
        address_datagrams(self_, each, found.ah_attr, found.qp_num, found.qkey);
        route_ = found.ah_attr;
      } else {
        cm_move(id, each.qp, IBV_QPS_INIT, self_.terms());
        cm_connect(events_, id, each.qp, self_.terms(), peer_.patience_for_one_step());
      }
      ++peer_.shared().progress;
    }
  }

  cm_event expect(rdma_cm_event_type wanted, std::optional<rdma_cm_event_type> alternative = {}) {
    cm_event event = events_.expect(wanted, peer_.patience_for_one_step(), alternative);
    if (event.type == RDMA_CM_EVENT_ESTABLISHED) ++established_;
    return event;
  }

  void make_datagram_ready(rdma_cm_id* id, ibv_qp* qp) const {
    if (qp->state == IBV_QPS_RESET) cm_make_ready(id, qp, self_.terms());
  }

  /// rdma_cm chose the GID, the sequence numbers and perhaps a lower MTU. Report its choices.
  void read_back(addressing& local) {
    for (std::size_t i = 0; i < self_.lanes.size(); ++i) {
      ibv_qp_attr now{};
      ibv_qp_init_attr created{};
      check_code(ibv_query_qp(self_.lanes[i].qp, &now, IBV_QP_AV | IBV_QP_SQ_PSN | IBV_QP_PATH_MTU,
                              &created),
                 "query a queue pair");
      local.queues[i].first_psn = now.sq_psn;
      if (datagram_ || self_.deal.device.iwarp()) continue;
      route_ = now.ah_attr;
      self_.chosen.mtu = bytes_of(now.path_mtu);
    }
    local.gid_index.reset();
    local.gid = {};
    if (route_.is_global != 0 || self_.deal.device.ethernet()) {
      local.gid_index = route_.grh.sgid_index;
      local.gid = self_.deal.device.gid_at(route_.grh.sgid_index).value_or(gid_entry{}).value;
    }
    const options& given = self_.deal.given;
    if (given.gid_index && given.gid_index != local.gid_index) {
      notify(given, fmt::format("-x {} gives way to rdma_cm, which chose {}", *given.gid_index,
                                local.gid_index ? std::to_string(*local.gid_index) : "no GID"));
    }
  }

  endpoint& self_;
  control& peer_;
  const cm_events& events_;
  bool datagram_;
  rdma_port_space space_;
  socket_address source_;
  std::size_t established_ = 0;
  ibv_ah_attr route_{};
};

/// On return this side can send, but the peer may not be able to receive until after a barrier.
inline both_keys join(endpoint& self, control& peer) {
  try {
    return self.chosen.rdma_cm_queue_pairs ? cm_joiner(self, peer).join()
                                           : join_by_hand(self, peer);
  } catch (const error& problem) {
    peer.check(std::chrono::milliseconds(100));
    const path_side& local = self.deal.local();
    const path_side& remote = self.deal.peer();
    fail(fmt::format("cannot connect {} [{}] to the peer's {} [{}]: {}", label(local.port.identity),
                     describe(local.end), label(remote.port.identity), describe(remote.end),
                     problem.cause()),
         "check that these addresses reach each other, or choose others with -d and -x");
  }
}

}  // namespace verbench::detail
