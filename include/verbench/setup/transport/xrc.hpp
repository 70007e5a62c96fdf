#pragma once
// XRC: a send QP faces the peer's receive QP, and each WR names one of the peer's SRQs.

#include <cstddef>

#include <verbench/setup/transport/connected.hpp>
#include <verbench/verbs/srq.hpp>

namespace verbench::detail {
namespace xrc {

/// As in perftest, a latency test has QPs for both directions, even if it uses only one.
inline void create(endpoint& self, peer_monitor& peer) {
  const run_plan& plan = self.plan;
  self.xrc_domain = try_open_xrc_domain(self.pd->context);
  if (!self.xrc_domain) {
    fail_if_short_to("open an XRC domain");
    throw_no_such_qps(plan);
  }
  qp_factory factory(self, [&](const thread_resources& thread, std::uint32_t depth) {
    return create_xrc_srq(thread.pd(), depth, self.xrc_domain.get(), thread.receive_cq.get());
  });
  for (; self.qps.size() < self.settings.queue_pairs; ++peer.shared().progress)
    self.add_qp_context(plan.sends() || plan.latency() ? factory.create_next() : nullptr);

  if (!plan.is_target() && !plan.latency()) return;
  for (std::size_t i = 0; i < self.qps.size(); ++i, ++peer.shared().progress) {
    const std::uint32_t flags = factory.init_for(i).mlx5_flags;
    if (!self.owned_qps.emplace_back(try_create_xrc_recv_qp(self.xrc_domain.get(), flags)))
      factory.throw_cannot_create();
  }
}

inline addressing publish(endpoint& self, peer_monitor& peer) {
  addressing local = publish_qps(self, peer);
  publish_srqs(self, local);
  return local;
}

}  // namespace xrc

template <>
inline constexpr transport_setup setup_for<connection_kind::xrc>{
    xrc::create, xrc::publish, connect_each_qp, nullptr,
    [](ibv_context*, const ibv_device_attr_ex& device) { return device.xrc_odp_caps; }};

}  // namespace verbench::detail
