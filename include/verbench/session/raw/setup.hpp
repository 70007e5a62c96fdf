#pragma once
// What raw Ethernet has in place of a connection: frames that carry their own addresses, and rules.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>
#include <verbench/run/payload.hpp>
#include <verbench/setup/endpoint.hpp>
#include <verbench/verbs/ethernet.hpp>
#include <verbench/verbs/flow_rule.hpp>

namespace verbench::detail {

inline constexpr std::uint64_t max_frames_in_cycle = 65536;

inline void check_headers(const frame_options& frames) {
  check_range("--ethertype", frames.ethertype, 0, 0xffff);
  check_range("-L", frames.hop_limit, 0, 255);
  check_range("--vlan_pcp", frames.vlan_priority, 0, rotating_priority);
  check_range("--flows", frames.flows, 1, max_frames_in_cycle);
  check_range("--flows_burst", frames.flows_burst, 1, max_frames_in_cycle);
  check_range("--flows times --flows_burst", frames_in_cycle(frames), 1, max_frames_in_cycle);
  check_range("--typical_pkt_size", frames.typical_packet_size, 0, 0xffff);
  for (const auto& port : {frames.local_port, frames.remote_port})
    check_range("the UDP or TCP port", port, 0, 0x10000 - frames.flows.value_or(1));
  require(frames.local_ip.has_value() != frames.remote_ip.has_value(), "an IP address",
          "the other one (-j and -J)");
  require(frames.local_port.has_value() != frames.remote_port.has_value(), "a port",
          "the other one (-k and -K)");
  require(frames.local_port && !frames.local_ip, "-k and -K", "-j and -J");
  require(frames.hop_limit && !frames.local_ip, "-L", "-j and -J");
  require(frames.tcp && !frames.local_port, "--tcp", "-k and -K");
  require(frames.flows.value_or(1) > 1 && !frames.local_port, "--flows", "-k and -K");
  require(frames.flows_burst.value_or(1) > 1 && frames.flows.value_or(1) == 1, "--flows_burst",
          "--flows");
  exclude(frames.remote_ip && is_ipv4(*frames.remote_ip) != uses_ipv4(frames), "an IPv4 address",
          "an IPv6 one");
}

/// Refuses what raw Ethernet has no way to do.
inline void check_raw_options(variant_id variant, const options& given) {
  const frame_options& frames = given.frames;
  const auto lacks = [](bool asked, std::string_view flag) {
    exclude(asked, flag, "raw Ethernet");
  };
  lacks(given.all_sizes, "-a");
  lacks(given.reversed, "--reversed");
  lacks(given.dual_port, "-O");
  lacks(given.data_validation, "--data_validation");
  lacks(given.shared_receives, "--use-srq");
  lacks(given.warm_whole_queue, "--perform_warm_up");
  lacks(given.gid_index || given.prefer_ipv6_gid, "-x or --ipv6");
  lacks(given.pkey_index || given.peer_lid, "--pkey_index or --dlid");
  lacks(given.control_port || given.control_end.address || given.control_end.ipv6_only,
        "-p, --bind_source_ip or --ipv6-addr");
  exclude(frames.forwards && variant.test == test_kind::latency, "--mac_fwd", "a latency test");
  exclude(frames.forwards &&
              (given.post_list || given.signal_interval || given.inline_size || given.rate_limit),
          "--mac_fwd", "-l, -Q, -I or --rate_limit");
}

/// The options, checked, and with what follows from them filled in.
inline options for_raw_ethernet(variant_id variant, role side, options given) {
  frame_options& frames = given.frames;
  check_headers(frames);
  check_raw_options(variant, given);
  given.bidirectional = given.bidirectional || frames.forwards;

  const bool sending = sends(variant, side, given) && !frames.forwards;
  const bool receiving = sends(variant, other(side), given);
  if (frames.accepted == steering::multicast) {
    exclude(sending && receiving, "--raw_mcast", "traffic in both directions");
    const auto& group = sending ? frames.remote_ip : frames.local_ip;
    require(!group || !is_multicast(*group), "--raw_mcast", "a multicast address as -J");
    if (sending && group && !frames.remote_mac) frames.remote_mac = multicast_mac(*group);
  }
  // Only a VLAN tag can carry a priority.
  if (given.service_level.value_or(0) != 0 && !frames.vlan_priority) {
    check_range("with raw Ethernet, -S", given.service_level, 0, 7);
    frames.vlan_priority = given.service_level;
  }
  require((given.type_of_service || given.traffic_class) && !frames.local_ip, "-T or --tclass",
          "-j and -J");
  require(!given.flow_labels.empty() && (!frames.local_ip || uses_ipv4(frames)), "--flow_label",
          "IPv6 addresses");
  require(frames.typical_packet_size &&
              given.rate_limit.value_or(rate_cap{}).by != rate_limiter::packet_pacing,
          "--typical_pkt_size", "--rate_limit_type PP");
  if (!frames.local_mac) refuse("this side's MAC address is missing", "give it with -B");
  if (sending && !frames.remote_mac) refuse("the peer's MAC address is missing", "give it with -E");
  return given;
}

inline void pace_packets(const endpoint& self, const rate_cap& limit, ibv_qp* qp) {
  const options& given = self.deal.given;
  const std::uint32_t size = self.chosen.sizes.front();
  const double kbps = std::ceil(limit.messages_per_s(size) * size * 8 / 1000);
  ibv_qp_rate_limit_attr pacing{};
  pacing.rate_limit = static_cast<std::uint32_t>(std::min<double>(kbps, unlimited));
  pacing.max_burst_sz = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(given.burst_size.value_or(0) * size, unlimited));
  pacing.typical_pkt_sz = or_default<std::uint16_t>(given.frames.typical_packet_size, 0);
  if (const int code = ibv_modify_qp_rate_limit(qp, &pacing); code != 0) {
    unsupported(fmt::format("{} cannot pace packets at that rate: {}", self.deal.device.label(),
                            describe_errno(code)),
                "use --rate_limit_type SW");
  }
}

inline void write_frames(const endpoint& self, std::size_t lane) {
  const options& given = self.deal.given;
  const link_terms terms = self.terms(lane);
  const cycle ring = self.layout.frame_ring;
  const pattern filling(given.pattern);
  for (std::uint64_t offset = 0; offset < ring.span; offset += ring.stride) {
    const std::span frame(self.lanes[lane].local + offset, self.chosen.sizes.front() - fcs_bytes);
    filling.write(frame.subspan(header_bytes(given.frames)));
    frame_builder(given.frames, {terms.traffic_class.value_or(0), terms.flow_label.value_or(0)},
                  offset / ring.stride, frame)
        .build();
  }
}

inline void open_raw_lanes(endpoint& self) {
  const agreement& deal = self.deal;
  for (std::size_t i = 0; i < self.lanes.size(); ++i) {
    ibv_qp* const qp = self.lanes[i].qp;
    ibv_ah_attr route{};
    route.port_num = deal.device.number;
    try {
      connect_by_hand(qp, self.terms(i), route, {}, {});
    } catch (const error&) {
      if (deal.device.ethernet()) throw;
      unsupported(deal.device.label() + " is not Ethernet", "choose another with -d and -i");
    }
    if (!deal.sends()) continue;
    if (deal.given.rate_limit && deal.paced_by(rate_limiter::packet_pacing))
      pace_packets(self, *deal.given.rate_limit, qp);
    write_frames(self, i);
  }
}

/// Call once receives are posted. The flows are dealt to the lanes in turn.
inline void steer_frames(endpoint& self) {
  const frame_options& frames = self.deal.given.frames;
  const bool takes_all =
      frames.accepted == steering::promiscuous || frames.accepted == steering::sniffer;
  for (std::uint64_t flow = 0; flow < (takes_all ? 1 : frames.flows.value_or(1)); ++flow) {
    self.flow_rules.push_back(
        flow_rule(frames, flow).install(self.lanes[flow % self.lanes.size()].qp, self.deal.device));
  }
}

}  // namespace verbench::detail
