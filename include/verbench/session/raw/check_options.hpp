#pragma once
// Checks and completes the options of a raw Ethernet run.

#include <cstdint>
#include <string_view>

#include <verbench/config/check_options.hpp>
#include <verbench/verbs/ethernet.hpp>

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
  reject_if_missing(frames.local_ip.has_value() != frames.remote_ip.has_value(), "an IP address",
                    "the other one (-j and -J)");
  reject_if_missing(frames.local_port.has_value() != frames.remote_port.has_value(), "a port",
                    "the other one (-k and -K)");
  reject_if_missing(frames.local_port && !frames.local_ip, "-k and -K", "-j and -J");
  reject_if_missing(frames.hop_limit && !frames.local_ip, "-L", "-j and -J");
  reject_if_missing(frames.tcp && !frames.local_port, "--tcp", "-k and -K");
  reject_if_missing(frames.flows.value_or(1) > 1 && !frames.local_port, "--flows", "-k and -K");
  reject_if_missing(frames.flows_burst.value_or(1) > 1 && frames.flows.value_or(1) == 1,
                    "--flows_burst", "--flows");
  reject_if_both(frames.remote_ip && is_ipv4(*frames.remote_ip) != uses_ipv4(frames),
                 "an IPv4 address", "an IPv6 one");
}

/// Refuses the options that raw Ethernet does not support.
inline void check_raw_options(variant_id variant, const options& opts) {
  const frame_options& frames = opts.frames;
  const auto lacks = [](bool asked, std::string_view flag) {
    reject_if_both(asked, flag, "raw Ethernet");
  };
  lacks(opts.all_sizes, "-a");
  lacks(opts.reversed, "--reversed");
  lacks(opts.dual_port, "-O");
  lacks(opts.data_validation, "--data_validation");
  lacks(opts.shared_receives, "--use-srq");
  lacks(opts.warm_whole_queue, "--perform_warm_up");
  lacks(opts.gid_index || opts.prefer_ipv6_gid, "-x or --ipv6");
  lacks(opts.pkey_index || opts.peer_lid, "--pkey_index or --dlid");
  lacks(opts.control_port || opts.control_end.address || opts.control_end.ipv6_only,
        "-p, --bind_source_ip or --ipv6-addr");
  reject_if_both(frames.forwards && variant.test == test_kind::latency, "--mac_fwd",
                 "a latency test");
  reject_if_both(frames.forwards && (opts.post_list || opts.signal_interval || opts.inline_size ||
                                     opts.rate_limit),
                 "--mac_fwd", "-l, -Q, -I or --rate_limit");
}

/// Checks the options, and returns them with the implied values filled in.
inline options for_raw_ethernet(variant_id variant, role side, options opts) {
  frame_options& frames = opts.frames;
  check_headers(frames);
  check_raw_options(variant, opts);
  opts.bidirectional = opts.bidirectional || frames.forwards;

  const bool sending = sends(variant, side, opts) && !frames.forwards;
  const bool receiving = sends(variant, other(side), opts);
  if (frames.accepted == steering::multicast) {
    reject_if_both(sending && receiving, "--raw_mcast", "traffic in both directions");
    const auto& group = sending ? frames.remote_ip : frames.local_ip;
    reject_if_missing(!group || !is_multicast(*group), "--raw_mcast", "a multicast address as -J");
    if (sending && group && !frames.remote_mac) frames.remote_mac = multicast_mac(*group);
  }
  // Only a VLAN tag can carry a priority.
  if (opts.service_level.value_or(0) != 0 && !frames.vlan_priority) {
    check_range("with raw Ethernet, -S", opts.service_level, 0, 7);
    frames.vlan_priority = opts.service_level;
  }
  reject_if_missing((opts.type_of_service || opts.traffic_class) && !frames.local_ip,
                    "-T or --tclass", "-j and -J");
  reject_if_missing(!opts.flow_labels.empty() && (!frames.local_ip || uses_ipv4(frames)),
                    "--flow_label", "IPv6 addresses");
  reject_if_missing(frames.typical_packet_size &&
                        opts.rate_limit.value_or(rate_cap{}).by != rate_limiter::packet_pacing,
                    "--typical_pkt_size", "--rate_limit_type PP");
  if (!frames.local_mac) throw_usage("this side's MAC address is missing", "give it with -B");
  if (sending && !frames.remote_mac)
    throw_usage("the peer's MAC address is missing", "give it with -E");
  return opts;
}

}  // namespace verbench::detail
