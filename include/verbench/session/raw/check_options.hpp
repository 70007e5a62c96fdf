#pragma once
// Checks and completes the options of a raw Ethernet run.

#include <cstdint>
#include <string_view>

#include <verbench/config/check_options.hpp>
#include <verbench/verbs/ethernet.hpp>

namespace verbench::detail {

inline constexpr std::uint64_t max_frames_in_cycle = 65536;
inline constexpr std::string_view both_ips = "`frames.local_ip` and `frames.remote_ip`";
inline constexpr std::string_view both_ports = "`frames.local_port` and `frames.remote_port`";

inline void check_headers(const frame_options& frames) {
  check_range("`frames.flows` times `frames.flows_burst`", frames_in_cycle(frames), 1,
              max_frames_in_cycle);
  for (const auto& port : {frames.local_port, frames.remote_port})
    check_range("the UDP or TCP port", port, 0, 0x10000 - frames.flows.value_or(1));
  reject_if_missing(frames.local_ip.has_value() != frames.remote_ip.has_value(), "an IP address",
                    fmt::format("the other one ({})", both_ips));
  reject_if_missing(frames.local_port.has_value() != frames.remote_port.has_value(), "a port",
                    fmt::format("the other one ({})", both_ports));
  reject_if_missing(frames.local_port && !frames.local_ip, both_ports, both_ips);
  reject_if_missing(frames.hop_limit && !frames.local_ip, "`frames.hop_limit`", both_ips);
  reject_if_missing(frames.tcp && !frames.local_port, "`frames.tcp`", both_ports);
  reject_if_missing(frames.flows.value_or(1) > 1 && !frames.local_port, "`frames.flows`",
                    both_ports);
  reject_if_missing(frames.flows_burst.value_or(1) > 1 && frames.flows.value_or(1) == 1,
                    "`frames.flows_burst`", "`frames.flows`");
  reject_if_both(frames.remote_ip && is_ipv4(*frames.remote_ip) != uses_ipv4(frames),
                 "an IPv4 address", "an IPv6 one");
}

/// Refuses the options that raw Ethernet does not support.
inline void check_raw_options(variant_id variant, const options& opts) {
  const frame_options& frames = opts.frames;
  // `check_options` skips this check for local options, which a server may need for other tests.
  for (const option_descriptor& option : option_table) {
    reject_if_both(option.is_requested(opts) && !option.support.transports(variant.transport()),
                   option.quoted_name(), "raw Ethernet");
  }
  reject_if_both(
      frames.forwards &&
          (opts.post_list || opts.signal_interval || opts.inline_size || opts.rate_limit),
      "`frames.forwards`", "`post_list`, `signal_interval`, `inline_size` or `rate_limit`");
}

/// Checks the options, and returns them with the implied values filled in.
inline options for_raw_ethernet(variant_id variant, role side, options opts) {
  frame_options& frames = opts.frames;
  check_options(variant, opts);
  check_headers(frames);
  check_raw_options(variant, opts);
  opts.bidirectional = opts.bidirectional || frames.forwards;

  const bool sending = sends(variant, side, opts) && !frames.forwards && !opts.times_flow_rules;
  const bool receiving = sends(variant, other(side), opts);
  if (frames.accepted == steering::multicast) {
    reject_if_both(sending && receiving, "`steering::multicast`", "traffic in both directions");
    const auto& group = sending ? frames.remote_ip : frames.local_ip;
    reject_if_missing(!group || !is_multicast(*group), "`steering::multicast`",
                      "a multicast address as `frames.remote_ip`");
    if (sending && group && !frames.remote_mac) frames.remote_mac = multicast_mac(*group);
  }
  // Only a VLAN tag can carry a priority.
  if (opts.service_level.value_or(0) != 0 && !frames.vlan_priority) {
    check_range("with raw Ethernet, `service_level`", opts.service_level, 0, 7);
    frames.vlan_priority = opts.service_level;
  }
  reject_if_missing(opts.dscp && !frames.local_ip, "`dscp`", both_ips);
  reject_if_missing((opts.type_of_service || opts.traffic_class) && !frames.local_ip,
                    "`type_of_service` or `traffic_class`", both_ips);
  reject_if_missing(!opts.flow_labels.empty() && (!frames.local_ip || uses_ipv4(frames)),
                    "`flow_labels`", "IPv6 addresses");
  reject_if_missing(frames.typical_packet_size &&
                        opts.rate_limit.value_or(rate_cap{}).by != rate_limiter::packet_pacing,
                    "`frames.typical_packet_size`", "`rate_limit.by` `packet_pacing`");
  if (!frames.local_mac)
    throw_usage("this side's MAC address is missing", "give it with `frames.local_mac`");
  if (sending && !frames.remote_mac)
    throw_usage("the peer's MAC address is missing", "give it with `frames.remote_mac`");
  return opts;
}

}  // namespace verbench::detail
