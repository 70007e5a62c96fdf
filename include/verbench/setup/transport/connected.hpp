#pragma once
// How an endpoint is reached, and connecting it by hand once the peer's addresses are known.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>

#include <fmt/format.h>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/verbs/multicast.hpp>

namespace verbench::detail {

inline port_address own_address(const path& route, role side) {
  const path_side& local = route.of(side);
  if (!local.port.needs_gid && !route.of(other(side)).port.needs_gid) return {local.port.lid};
  return {local.port.lid, local.end.gid_index, local.end.address};
}

/// perftest's group, or one of IPv4 for a port that speaks that. In a ping-pong the client
/// listens to the next one, so that neither side hears itself.
inline gid group_for(const run_plan& plan) {
  gid group{0xff, 0x01, 0, 0, 0, 0x02, 0xc9, 0x85};
  if (is_ipv4(plan.local().end.address))
    group = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 239, 2, 201, 0};
  group = plan.opts.multicast_group.value_or(group);
  if (plan.latency() && plan.side == role::client) ++group.back();
  return group;
}

/// A multicast receiver joins its group here, and gives that as its address.
inline addressing publish(endpoint& self, peer_monitor& peer) {
  const run_plan& plan = self.plan;
  const port_address first = own_address(plan.route, plan.side);
  addressing mine{first.lid, first.gid_index, first.gid, self.payload.rkey(), {}, {}, {}};
  if (plan.second) mine.second_port = own_address(plan.second->route, plan.side);
  if (self.xrc_domain) mine.srq_number = number_of(self.queues_of(0).srq.get());
  std::minstd_rand random(std::random_device{}());
  for (const owned<ibv_qp>& qp : self.queue_pairs) {
    const std::size_t qp_index = mine.queues.size() % self.qps.size();
    const auto psn = static_cast<std::uint32_t>(random() & 0xffffff);
    mine.queues.push_back({qp->qp_num, psn, address_of(self.qps[qp_index].target_buffer)});
    if (plan.opts.region_per_queue_pair)
      mine.queues.back().rkey = self.payload.rkey(qp_index * self.layout.bytes_per_qp());
    if (self.xrc_domain && self.chosen.threads > 1)
      mine.queues.back().srq_number = number_of(self.queues_of(qp_index).srq.get());
  }
  if (plan.opts.multicast && plan.is_target()) {
    mine.multicast = true;
    mine.gid = group_for(plan);
    mine.lid = self.groups.emplace_back(plan.device, mine.gid, peer.limit_for_one_step()).lid();
    mine.queues.front().number = multicast_qpn;
  }
  return mine;
}

/// The peer's queue pair that faces ours at `index`. Where XRC goes both ways, senders face
/// targets.
inline const queue_address& counterpart(const endpoint& self, const addressing& peer,
                                        std::size_t index) {
  if (peer.queues.size() != self.queue_pairs.size()) wire::malformed();
  return peer.queues[(index + self.qps.size()) % peer.queues.size()];
}

inline void set_remote_addresses(endpoint& self, const addressing& peer) {
  for (std::size_t i = 0; i < self.qps.size(); ++i) {
    const queue_address& target = counterpart(self, peer, i);
    self.qps[i].remote = {target.memory, target.rkey.value_or(peer.rkey)};
    self.qps[i].remote_srq = target.srq_number.value_or(peer.srq_number.value_or(0));
  }
}

inline void address_datagrams(endpoint& self, qp_context& to, ibv_ah_attr route, std::uint32_t qpn,
                              std::uint32_t qkey) {
  self.address_handles.push_back(
      own(ibv_create_ah(self.pd.get(), &route), "create an address handle"));
  to.remote_ah = self.address_handles.back().get();
  to.remote_qpn = qpn;
  to.remote_qkey = qkey;
}

/// On return this side can send, but the peer may not be able to receive until after a barrier.
inline void connect_manually(endpoint& self, peer_monitor& peer, const addressing& mine,
                             const addressing& theirs) {
  const run_plan& plan = self.plan;
  for (std::size_t i = 0; i < self.queue_pairs.size(); ++i, ++peer.shared().progress) {
    const std::size_t qp_index = i % self.qps.size();
    const bool second = self.on_second_port(qp_index);
    port_address remote = theirs.port(second);
    remote.lid = or_default<std::uint16_t>(plan.opts.peer_lid, remote.lid);
    const ibv_ah_attr route =
        route_between(second && plan.second ? plan.second->device : plan.device, mine.port(second),
                      remote, self.terms(qp_index));
    const queue_address& facing = counterpart(self, theirs, i);
    connect_qp(self.queue_pairs[i].get(), self.terms(qp_index), route, mine.queues[i], facing);
    if (plan.over(connection_kind::ud) && plan.sends())
      address_datagrams(self, self.qps[qp_index], route, facing.number, datagram_qkey);
  }
  if (mine.multicast) self.groups.front().attach(self.qps.front().qp);
  // A sender is a member too, or InfiniBand's switches would have no route from its port.
  if (theirs.multicast)
    self.groups.emplace_back(plan.device, theirs.gid, peer.limit_for_one_step());
}

/// Runs the steps that connect an endpoint, and names both ends if one of them fails.
inline void explain_connect_errors(const endpoint& self, peer_monitor& peer,
                                   const std::function<void()>& steps) {
  try {
    steps();
  } catch (const shortage&) {
    throw;
  } catch (const error& problem) {
    peer.check(std::chrono::milliseconds(100));
    if (problem.kind() != failure::run_failed) throw;
    const path_side& local = self.plan.local();
    const path_side& remote = self.plan.peer();
    const std::string far_end =
        self.plan.protocol == wire_protocol::native
            ? fmt::format("the peer's {} [{}]", label(remote.port.identity), describe(remote.end))
            : "the peer";
    throw_failure(
        fmt::format("cannot connect {} [{}] to {}: {}", label(local.port.identity),
                    describe(local.end), far_end, problem.cause()),
        problem.remedy().empty()
            ? "check that these addresses reach each other, or choose others with -d and -x"
            : problem.remedy());
  }
}

}  // namespace verbench::detail
