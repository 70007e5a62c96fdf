#pragma once
// Flow steering. A raw QP receives no frames without a rule.

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include <fmt/format.h>

#include <verbench/verbs/ethernet.hpp>
#include <verbench/verbs/handles.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

[[noreturn]] inline void throw_no_flow_steering(const port& device, int code) {
  throw_unsupported(
      fmt::format("{} refuses a flow steering rule: {}", device.label(), describe_errno(code)),
      "run with CAP_NET_RAW, and see that the driver has flow steering turned on");
}

/// An ibv_flow_attr, and the specifications that follow it in memory.
class flow_rule {
 public:
  /// Matches the frames that the peer sends in flow number `flow`.
  flow_rule(const frame_options& frames, std::uint64_t flow,
            const std::optional<mac_address>& source_mac = {})
      : bytes_(sizeof(ibv_flow_attr)) {
    switch (frames.accepted) {
      case steering::promiscuous: head_.type = IBV_FLOW_ATTR_ALL_DEFAULT; return;
      case steering::sniffer: head_.type = IBV_FLOW_ATTR_SNIFFER; return;
      case steering::multicast:
      case steering::addressed: head_.type = IBV_FLOW_ATTR_NORMAL; break;
    }
    match_ethernet(frames, source_mac);
    if (frames.local_ip && frames.remote_ip) match_ip(*frames.remote_ip, *frames.local_ip);
    if (frames.local_port && frames.remote_port)
      match_ports(frames.tcp, *frames.remote_port + flow, *frames.local_port + flow);
  }

  /// Each `number` gives a rule that matches another source: the next port, or after the last port
  /// the next IP address. Without an IP header, it is the next MAC address.
  static flow_rule for_other_source(frame_options frames, std::uint64_t number) {
    if (frames.remote_port) {
      number += *frames.remote_port;
      frames.remote_port = number & 0xffff;
      number >>= 16;
    }
    if (frames.remote_ip) {
      add_to(std::span(*frames.remote_ip).last(4), number);
      return {frames, 0};
    }
    mac_address source = frames.remote_mac.value_or(mac_address{2});
    add_to(std::span(source).last(4), number);
    return {frames, 0, source};
  }

  /// The argument for ibv_create_flow. It points into this object.
  ibv_flow_attr* request_for(const port& device) {
    head_.size = static_cast<std::uint16_t>(bytes_.size());
    head_.port = device.number;
    std::memcpy(bytes_.data(), &head_, sizeof head_);
    return reinterpret_cast<ibv_flow_attr*>(bytes_.data());
  }

  owned<ibv_flow> install(ibv_qp* qp, const port& device) {
    owned<ibv_flow> rule = try_create(ibv_create_flow, qp, request_for(device));
    if (!rule) throw_no_flow_steering(device, errno);
    return rule;
  }

 private:
  /// Adds to a big-endian number, which may wrap around.
  static void add_to(std::span<std::uint8_t> bytes, std::uint64_t carry) {
    for (std::size_t i = bytes.size(); i-- != 0; carry >>= 8) {
      carry += bytes[i];
      bytes[i] = static_cast<std::uint8_t>(carry);
    }
  }

  void match_ethernet(const frame_options& frames, const std::optional<mac_address>& source) {
    ibv_flow_spec_eth spec{};
    const bool group = frames.accepted == steering::multicast && frames.local_ip;
    const mac_address own =
        group ? multicast_mac(*frames.local_ip) : frames.local_mac.value_or(mac_address{});
    match(spec.val.dst_mac, spec.mask.dst_mac, own.data());
    if (source) match(spec.val.src_mac, spec.mask.src_mac, source->data());
    if (frames.ethertype)
      match_number(spec.val.ether_type, spec.mask.ether_type, *frames.ethertype);
    append(IBV_FLOW_SPEC_ETH, spec);
  }

  void match_ip(const ip_address& source, const ip_address& destination) {
    if (is_ipv4(source)) {
      match_addresses(IBV_FLOW_SPEC_IPV4, ibv_flow_spec_ipv4{}, &source[12], &destination[12]);
    } else {
      match_addresses(IBV_FLOW_SPEC_IPV6, ibv_flow_spec_ipv6{}, source.data(), destination.data());
    }
  }

  void match_addresses(ibv_flow_spec_type type, auto spec, const void* source,
                       const void* destination) {
    match(spec.val.src_ip, spec.mask.src_ip, source);
    match(spec.val.dst_ip, spec.mask.dst_ip, destination);
    append(type, spec);
  }

  void match_ports(bool tcp, std::uint64_t source, std::uint64_t destination) {
    ibv_flow_spec_tcp_udp spec{};
    match_number(spec.val.src_port, spec.mask.src_port, source);
    match_number(spec.val.dst_port, spec.mask.dst_port, destination);
    append(tcp ? IBV_FLOW_SPEC_TCP : IBV_FLOW_SPEC_UDP, spec);
  }

  static void match(auto& value, auto& mask, const void* wanted) {
    std::memcpy(&value, wanted, sizeof value);
    std::memset(&mask, 0xff, sizeof mask);
  }

  static void match_number(std::uint16_t& value, std::uint16_t& mask, std::uint64_t wanted) {
    value = htons(static_cast<std::uint16_t>(wanted));
    mask = 0xffff;
  }

  void append(ibv_flow_spec_type type, auto spec) {
    spec.type = type;
    spec.size = sizeof spec;
    bytes_.resize(bytes_.size() + sizeof spec);
    std::memcpy(&bytes_[bytes_.size() - sizeof spec], &spec, sizeof spec);
    ++head_.num_of_specs;
  }

  ibv_flow_attr head_{};
  std::vector<std::byte> bytes_;
};

}  // namespace verbench::detail
