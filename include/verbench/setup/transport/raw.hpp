#pragma once
// Raw Ethernet: frames carry their own addresses, and flow rules steer them to a QP.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <fmt/format.h>

#include <verbench/memory/pattern.hpp>
#include <verbench/setup/transport/connected.hpp>
#include <verbench/verbs/flow_rule.hpp>
#include <verbench/verbs/frame_builder.hpp>

namespace verbench::detail {
namespace raw {

inline void pace_packets(const endpoint& self, const rate_cap& limit, ibv_qp* qp) {
  const options& opts = self.plan.opts;
  const std::uint32_t size = self.settings.sizes.front();
  const double kbps = std::ceil(limit.messages_per_s(size) * size * 8 / 1000);
  ibv_qp_rate_limit_attr pacing{};
  pacing.rate_limit = static_cast<std::uint32_t>(std::min<double>(kbps, unlimited));
  pacing.max_burst_sz = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(opts.burst_size.value_or(0) * size, unlimited));
  pacing.typical_pkt_sz = or_default<std::uint16_t>(opts.frames.typical_packet_size, 0);
  if (const int code = ibv_modify_qp_rate_limit(qp, &pacing); code != 0) {
    throw_unsupported(fmt::format("{} cannot pace packets at that rate: {}",
                                  self.plan.device.label(), describe_errno(code)),
                      "use `rate_limit.by` `software`");
  }
}

/// Builds one frame for each flow, so that the loop only has to cycle through them.
inline void write_frames(const endpoint& self, std::size_t qp_index) {
  const options& opts = self.plan.opts;
  const qp_attributes attrs = self.attributes_of(qp_index);
  const frame_builder::marks marks{attrs.traffic_class.value_or(0), attrs.flow_label.value_or(0)};
  const address_ring ring = self.layout.frame_ring;
  const pattern contents(opts.pattern);
  for (std::uint64_t offset = 0; offset < ring.span; offset += ring.stride) {
    const buffer::range slot(self.qps[qp_index].send_buffer + offset,
                             self.settings.sizes.front() - fcs_bytes);
    self.payload.memory().fill(slot, [&](std::span<std::byte> frame) {
      contents.write(frame.subspan(header_bytes(opts.frames)));
      frame_builder(opts.frames, marks, offset / ring.stride, frame).build();
    });
  }
}

inline void connect(endpoint& self, peer_monitor& /*peer*/, const addressing& /*local*/,
                    const addressing& /*remote*/) {
  const run_plan& plan = self.plan;
  for (std::size_t i = 0; i < self.qps.size(); ++i) {
    ibv_qp* const qp = self.qps[i].qp;
    ibv_ah_attr route{};
    route.port_num = plan.device.number;
    try {
      connect_qp(qp, self.attributes_of(i), route, {}, {});
    } catch (const error&) {
      if (plan.device.ethernet()) throw;
      throw_unsupported(plan.device.label() + " is not Ethernet",
                        "choose another with `device` and `device_port`");
    }
    if (!plan.sends()) continue;
    if (plan.paced_by(rate_limiter::packet_pacing)) pace_packets(self, *plan.opts.rate_limit, qp);
    write_frames(self, i);
  }
}

/// Call this once receives are posted. Flow i goes to QP i, modulo the number of QPs.
inline void steer_frames(endpoint& self) {
  const frame_options& frames = self.plan.opts.frames;
  const bool takes_all =
      frames.accepted == steering::promiscuous || frames.accepted == steering::sniffer;
  for (std::uint64_t flow = 0; flow < (takes_all ? 1 : frames.flows.value_or(1)); ++flow) {
    self.flow_rules.push_back(
        flow_rule(frames, flow).install(self.qps[flow % self.qps.size()].qp, self.plan.device));
  }
}

}  // namespace raw

template <>
inline constexpr transport_setup setup_for<connection_kind::raw>{
    create_qps, [](endpoint&, peer_monitor&) { return addressing{}; }, raw::connect, nullptr,
    [](ibv_context*, const ibv_device_attr_ex&) { return 0U; }};

}  // namespace verbench::detail
