#pragma once
// The steps that most connection types share: create, publish and connect each QP without rdma_cm.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <verbench/control/peer_monitor.hpp>
#include <verbench/os/random.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/setup/qp_factory.hpp>
#include <verbench/verbs/srq.hpp>

namespace verbench::detail {

inline ibv_ah_attr route_between(const port& from, const port_address& local,
                                 const port_address& peer, const qp_attributes& attrs) {
  ibv_ah_attr route{};
  route.port_num = from.number;
  route.dlid = from.ethernet() ? 0 : peer.lid;
  if (local.gid_index) {
    route.is_global = 1;
    route.grh.sgid_index = static_cast<std::uint8_t>(*local.gid_index);
    route.grh.hop_limit = 64;
    std::memcpy(route.grh.dgid.raw, peer.gid.data(), peer.gid.size());
  }
  apply(attrs, route);
  return route;
}

// Each step counts as progress, so that the peer keeps waiting while thousands of QPs are set up.
inline void create_qps(endpoint& self, peer_monitor& peer) {
  qp_factory factory(self, [](const thread_resources& thread, std::uint32_t depth) {
    return create_srq(thread.pd(), depth);
  });
  for (; self.qps.size() < self.settings.queue_pairs; ++peer.shared().progress)
    self.add_qp_context(factory.create_next());
}

inline port_address own_address(const path& route, role side) {
  const path_side& local = route.of(side);
  if (!local.port.needs_gid && !route.of(other(side)).port.needs_gid) return {local.port.lid};
  return {local.port.lid, local.end.gid_index, local.end.address};
}

inline addressing publish_qps(endpoint& self, peer_monitor& /*peer*/) {
  const run_plan& plan = self.plan;
  const port_address first = own_address(plan.route, plan.side);
  addressing local{first.lid, first.gid_index, first.gid, self.payload.rkey(), {}, {}, {}};
  if (plan.second) local.second_port = own_address(plan.second->route, plan.side);
  for (const owned<ibv_qp>& qp : self.owned_qps) {
    const std::size_t qp_index = local.queues.size() % self.qps.size();
    const auto psn = static_cast<std::uint32_t>(random_word() & 0xffffff);
    local.queues.push_back({qp->qp_num, psn, address_of(self.qps[qp_index].target_buffer)});
    if (plan.opts.region_per_queue_pair)
      local.queues.back().rkey = self.payload.rkey(self.layout.offset_of(qp_index));
  }
  return local;
}

/// Adds the numbers of the SRQs, of which each thread has its own.
inline void publish_srqs(const endpoint& self, addressing& local) {
  local.srq_number = number_of(self.thread_of(0).srq.get());
  for (std::size_t i = 0; self.settings.threads > 1 && i < local.queues.size(); ++i)
    local.queues[i].srq_number = number_of(self.thread_of(i % self.qps.size()).srq.get());
}

/// The peer's QP that faces `owned_qps[index]`. Where each side has send QPs followed by receive
/// QPs, as in XRC, a send QP faces a receive QP.
inline const queue_address& facing_qp(const endpoint& self, const addressing& remote,
                                      std::size_t index) {
  if (remote.queues.size() != self.owned_qps.size()) wire::malformed();
  return remote.queues[(index + self.qps.size()) % remote.queues.size()];
}

/// Points each QP's one-sided WRs at the peer's memory.
inline void set_remote_addresses(endpoint& self, const addressing& remote) {
  for (std::size_t i = 0; i < self.qps.size(); ++i) {
    const queue_address& target = facing_qp(self, remote, i);
    self.qps[i].remote = {target.memory, target.rkey.value_or(remote.rkey)};
    self.qps[i].remote_srq = target.srq_number.value_or(remote.srq_number.value_or(0));
  }
}

inline ibv_ah_attr route_of(const endpoint& self, std::size_t qp_index, const addressing& local,
                            const addressing& remote) {
  const run_plan& plan = self.plan;
  const bool second = self.on_second_port(qp_index);
  port_address to = remote.port(second);
  to.lid = or_default<std::uint16_t>(plan.opts.peer_lid, to.lid);
  return route_between(second && plan.second ? plan.second->device : plan.device,
                       local.port(second), to, self.attributes_of(qp_index));
}

inline void connect_each_qp(endpoint& self, peer_monitor& peer, const addressing& local,
                            const addressing& remote) {
  for (std::size_t i = 0; i < self.owned_qps.size(); ++i, ++peer.shared().progress) {
    const std::size_t qp_index = i % self.qps.size();
    connect_qp(self.owned_qps[i].get(), self.attributes_of(qp_index),
               route_of(self, qp_index, local, remote), local.queues[i],
               facing_qp(self, remote, i));
  }
}

}  // namespace verbench::detail
