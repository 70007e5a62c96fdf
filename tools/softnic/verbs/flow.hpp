#pragma once
// Flow steering: which raw queue pairs get a frame.

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "softnic/model/rules.hpp"
#include "softnic/model/trace.hpp"
#include "softnic/transport/shared_memory.hpp"
#include "softnic/verbs/port.hpp"
#include "softnic/verbs/qp.hpp"

namespace softnic {

struct flow : ibv_flow {
  queue_pair* owner = nullptr;
};

// Each of these copies either a spec's values or its masks.

inline void copy_filter(frame_headers& to, const ibv_flow_eth_filter& from) {
  std::ranges::copy(from.dst_mac, to.destination_mac.begin());
  std::ranges::copy(from.src_mac, to.source_mac.begin());
  to.ether_type = from.ether_type;
  to.vlan_tag = from.vlan_tag;
}

inline void copy_filter(frame_headers& to, const ibv_flow_ipv4_filter& from) {
  std::memcpy(to.source_ip.data(), &from.src_ip, sizeof from.src_ip);
  std::memcpy(to.destination_ip.data(), &from.dst_ip, sizeof from.dst_ip);
}

inline void copy_filter(frame_headers& to, const ibv_flow_ipv4_ext_filter& from) {
  copy_filter(to, ibv_flow_ipv4_filter{from.src_ip, from.dst_ip});
  to.protocol = from.proto;
  to.traffic_class = from.tos;
  to.hop_limit = from.ttl;
  to.fragment_flags = from.flags;
}

inline void copy_filter(frame_headers& to, const ibv_flow_ipv6_filter& from) {
  std::ranges::copy(from.src_ip, to.source_ip.begin());
  std::ranges::copy(from.dst_ip, to.destination_ip.begin());
  to.flow_label = from.flow_label;
  to.protocol = from.next_hdr;
  to.traffic_class = from.traffic_class;
  to.hop_limit = from.hop_limit;
}

inline void copy_filter(frame_headers& to, const ibv_flow_tcp_udp_filter& from) {
  to.source_port = from.src_port;
  to.destination_port = from.dst_port;
}

template <class Spec>
void add_spec(frame_pattern& to, const std::byte* bytes) {
  Spec spec{};
  std::memcpy(&spec, bytes, sizeof spec);
  copy_filter(to.value, spec.val);
  copy_filter(to.mask, spec.mask);
}

struct spec_kind {
  ibv_flow_spec_type type;
  std::string_view name;
  std::uint32_t layer;
  std::size_t size;
  void (*add)(frame_pattern&, const std::byte*);
};

template <class Spec>
constexpr spec_kind kind_of(ibv_flow_spec_type type, std::string_view name, std::uint32_t layer) {
  return {type, name, layer, sizeof(Spec), add_spec<Spec>};
}

inline constexpr std::array spec_kinds{
    kind_of<ibv_flow_spec_eth>(IBV_FLOW_SPEC_ETH, "eth", 0),
    kind_of<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, "ipv4", frame_headers::ipv4),
    kind_of<ibv_flow_spec_ipv4_ext>(IBV_FLOW_SPEC_IPV4_EXT, "ipv4_ext", frame_headers::ipv4),
    kind_of<ibv_flow_spec_ipv6>(IBV_FLOW_SPEC_IPV6, "ipv6", frame_headers::ipv6),
    kind_of<ibv_flow_spec_tcp_udp>(IBV_FLOW_SPEC_TCP, "tcp", frame_headers::tcp),
    kind_of<ibv_flow_spec_tcp_udp>(IBV_FLOW_SPEC_UDP, "udp", frame_headers::udp),
};

inline constexpr std::array<std::string_view, 4> flow_type_names{"normal", "all_default",
                                                                 "mc_default", "sniffer"};

/// Reads the specs, which follow the request in memory. Gives 0 or an error number.
inline int read_specs(const ibv_flow_attr& request, frame_pattern& pattern, std::string& names) {
  const auto* next = reinterpret_cast<const std::byte*>(&request + 1);
  for (unsigned i = 0; i < request.num_of_specs; ++i) {
    decltype(ibv_flow_spec::hdr) header{};
    std::memcpy(&header, next, sizeof header);
    const auto* const kind = std::ranges::find(spec_kinds, header.type, &spec_kind::type);
    if (kind == spec_kinds.end()) return EOPNOTSUPP;
    if (header.size != kind->size) return violation("flow", "a spec's size is that of its struct");
    kind->add(pattern, next);
    pattern.mask.layers |= kind->layer;
    names.append(names.empty() ? "" : ",").append(kind->name);
    next += header.size;
  }
  if (pattern.mask.vlan_tag != 0) pattern.mask.layers |= frame_headers::vlan;
  pattern.value.layers = pattern.mask.layers;
  return 0;
}

inline int check_flow(const queue_pair& qp, const ibv_flow_attr& request) {
  // C callers can pass any number as the type.
  const auto type = std::bit_cast<std::uint32_t>(request.type);
  if (!qp.raw() || type >= flow_type_names.size() || request.comp_mask != 0 ||
      (request.flags & ~unsigned{IBV_FLOW_ATTR_FLAGS_DONT_TRAP}) != 0) {
    return EOPNOTSUPP;
  }
  if (qp.shared->state != IBV_QPS_RESET && request.port != qp.port_number())
    return violation("flow", "a rule names its queue pair's port");
  return 0;
}

/// Equal for rules that match the same source and destination.
inline std::uint64_t fingerprint_of(const frame_headers& wanted) {
  std::uint32_t hash = 2166136261;  // FNV-1a.
  const auto add = [&](const auto& field) {
    for (const std::byte each : std::as_bytes(std::span(&field, 1)))
      hash = (hash ^ static_cast<std::uint32_t>(each)) * 16777619;
  };
  add(wanted.source_mac);
  add(wanted.destination_mac);
  add(wanted.source_ip);
  add(wanted.destination_ip);
  add(wanted.source_port);
  add(wanted.destination_port);
  return hash;
}

inline ibv_flow* create_flow(ibv_qp* base, ibv_flow_attr* request) {
  queue_pair& qp = queue_pair::of(base);
  if (const int code = check_flow(qp, *request)) return null_with(code);
  shared_flow rule{base->qp_num, request->type, {}};
  std::string specs;
  if (const int code = read_specs(*request, rule.pattern, specs)) return null_with(code);

  const setup& faults = qp.ctx->model->config;
  if (faults.max_flow_rules &&
      std::cmp_greater_equal(qp.attachments.load(), *faults.max_flow_rules))
    return null_with(faults.max_flow_rules == 0U ? EOPNOTSUPP : ENOSPC);
  spin_for(std::chrono::microseconds(faults.flow_delay_us.value_or(0)));

  node_header& own_node = qp.own_node().header();
  const auto lock = own_node.lock.acquire();
  const std::optional<std::uint32_t> index = own_node.flows.claim();
  if (!index) return null_with(ENOMEM);
  own_node.flows.slots.at(*index) = rule;
  ++qp.attachments;
  trace("create_flow",
        {{"qpn", base->qp_num}, {"type", flow_type_names.at(request->type)}, {"specs", specs}});
  trace("flow_match", {{"hash", fingerprint_of(rule.pattern.value)}});
  return new flow{{0, base->context, *index}, &qp};
}

inline int destroy_flow(ibv_flow* base) {
  const std::unique_ptr<flow> closing(static_cast<flow*>(base));
  node_header& own_node = closing->owner->own_node().header();
  const auto lock = own_node.lock.acquire();
  own_node.flows.release(closing->handle);
  --closing->owner->attachments;
  return 0;
}

/// The numbers of the node's QPs that receive this frame. The caller holds the node's lock.
inline std::set<std::uint32_t> steer(node_header& peer, const port_identity& from,
                                     const frame_headers& frame) {
  std::set<std::uint32_t> chosen;
  std::vector<std::uint32_t> by_default;
  std::bitset<max_ports + 1> claimed_on;
  const auto port_of = [&](std::uint32_t number) { return peer.qp(number).attributes.port_num; };
  for (const shared_flow& rule : peer.flows.used()) {
    if (rule.number == 0 || (rule.type == IBV_FLOW_ATTR_NORMAL && !rule.pattern.matches(frame)))
      continue;
    if (!share_a_fabric(from, peer.port(port_of(rule.number)).identity)) continue;
    if (rule.type == IBV_FLOW_ATTR_NORMAL) claimed_on.set(port_of(rule.number));
    if (rule.type == IBV_FLOW_ATTR_NORMAL || rule.type == IBV_FLOW_ATTR_SNIFFER) {
      chosen.insert(rule.number);
    } else if (rule.type == IBV_FLOW_ATTR_ALL_DEFAULT || frame.is_multicast()) {
      by_default.push_back(rule.number);
    }
  }
  for (const std::uint32_t number : by_default) {
    if (!claimed_on.test(port_of(number))) chosen.insert(number);
  }
  return chosen;
}

}  // namespace softnic
