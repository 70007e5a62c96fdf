#pragma once
// DC, on mlx5: an initiator (DCI) names one of the peer's targets (DCTs) in each WR.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include <verbench/setup/transport/connected.hpp>
#include <verbench/verbs/mlx5.hpp>
#include <verbench/verbs/srq.hpp>

namespace verbench::detail {
namespace dc {

inline constexpr state_masks initiator_masks{.to_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
                                             .to_receive = IBV_QP_AV | IBV_QP_PATH_MTU,
                                             .to_send = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
                                                        IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                                        IBV_QP_MAX_QP_RD_ATOMIC};
inline constexpr state_masks target_masks{
    .to_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
    .to_receive = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER};

// As in perftest, a latency test has QPs for both directions, even if it uses only one.
inline bool has_initiators(const run_plan& plan) { return plan.sends() || plan.latency(); }
inline bool has_targets(const run_plan& plan) { return plan.is_target() || plan.latency(); }

inline void create(endpoint& self, peer_monitor& peer) {
  const run_plan& plan = self.plan;
  // A DCT needs an SRQ even if it only takes reads and writes.
  qp_factory factory(self, [](const thread_resources& thread, std::uint32_t depth) {
    return create_srq(thread.pd(), depth);
  });
  for (; self.qps.size() < self.settings.queue_pairs; ++peer.shared().progress) {
    self.add_qp_context(has_initiators(plan) ? factory.create_next() : nullptr);
    qp_context& added = self.qps.back();
    if (added.qp_ex != nullptr) added.dci = mlx5::setters_of(added.qp_ex);
    added.stream_mask =
        static_cast<std::uint16_t>((1U << self.settings.log_active_dci_streams.value_or(0)) - 1);
  }
  for (std::size_t i = 0; has_targets(plan) && i < self.qps.size(); ++i, ++peer.shared().progress) {
    if (!self.owned_qps.emplace_back(try_create_dct(factory.init_for(i), dc_key)))
      factory.throw_cannot_create();
  }
}

/// A DCT gets its number on the way to RTR, so it goes there first. It takes only local facts from
/// its route, but on RoCE the kernel resolves the destination, so the route leads to our own port.
inline addressing publish(endpoint& self, peer_monitor& peer) {
  addressing local = publish_qps(self, peer);
  const std::size_t first_target = has_initiators(self.plan) ? self.qps.size() : 0;
  for (std::size_t i = first_target; i < self.owned_qps.size(); ++i, ++peer.shared().progress) {
    const std::size_t qp_index = i - first_target;
    ibv_qp* const target = self.owned_qps[i].get();
    connect_qp(target, self.attributes_of(qp_index), route_of(self, qp_index, local, local), {}, {},
               target_masks);
    local.queues[i].number = target->qp_num;
  }
  publish_srqs(self, local);
  return local;
}

inline void connect(endpoint& self, peer_monitor& peer, const addressing& local,
                    const addressing& remote) {
  if (!has_initiators(self.plan)) return;
  for (std::size_t i = 0; i < self.qps.size(); ++i, ++peer.shared().progress) {
    const ibv_ah_attr route = route_of(self, i, local, remote);
    connect_qp(self.qps[i].qp, self.attributes_of(i), route, local.queues[i], {}, initiator_masks);
    self.set_datagram_address(self.qps[i], route, facing_qp(self, remote, i).number, 0);
  }
}

}  // namespace dc

template <>
inline constexpr transport_setup setup_for<connection_kind::dc>{
    dc::create, dc::publish, dc::connect, nullptr,
    [](ibv_context* context, const ibv_device_attr_ex&) {
      return mlx5::query_dc(context).odp_caps;
    }};

}  // namespace verbench::detail
