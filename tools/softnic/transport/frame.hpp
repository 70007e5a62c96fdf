#pragma once
// The headers of an Ethernet frame, as far as flow rules can see them.

#include <endian.h>
#include <linux/types.h>
#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>

namespace softnic {

inline constexpr std::uint32_t ethernet_header_bytes = 14;
inline constexpr std::uint32_t max_frame_bytes = 9600;

/// Fields are in network order, and 0 in a layer that the frame lacks.
struct frame_headers {
  enum layer : std::uint8_t { vlan = 1, ipv4 = 2, ipv6 = 4, tcp = 8, udp = 16 };

  std::uint32_t layers;
  std::array<std::uint8_t, 6> destination_mac;
  std::array<std::uint8_t, 6> source_mac;
  __be16 vlan_tag;
  __be16 ether_type;                       ///< The one after the tag.
  std::array<std::uint8_t, 16> source_ip;  ///< IPv4 takes the first 4 bytes.
  std::array<std::uint8_t, 16> destination_ip;
  __be32 flow_label;
  std::uint8_t protocol;
  std::uint8_t traffic_class;
  std::uint8_t hop_limit;
  std::uint8_t fragment_flags;
  __be16 source_port;
  __be16 destination_port;

  [[nodiscard]] bool is_multicast() const { return (destination_mac[0] & 1) != 0; }
};

using unread_bytes = std::span<const std::uint8_t>;

struct vlan_header {
  __be16 tag;
  __be16 ether_type;
};

/// How both TCP and UDP begin.
struct port_pair {
  __be16 source;
  __be16 destination;
};

template <class Header>
std::optional<Header> take(unread_bytes& rest) {
  if (rest.size() < sizeof(Header)) return std::nullopt;
  Header header{};
  std::memcpy(&header, rest.data(), sizeof header);
  rest = rest.subspan(sizeof header);
  return header;
}

inline void parse_ports(unread_bytes rest, frame_headers& to) {
  const std::optional ports = take<port_pair>(rest);
  if (!ports || (to.protocol != IPPROTO_TCP && to.protocol != IPPROTO_UDP)) return;
  to.layers |= to.protocol == IPPROTO_TCP ? frame_headers::tcp : frame_headers::udp;
  to.source_port = ports->source;
  to.destination_port = ports->destination;
}

inline void parse_ipv4(unread_bytes rest, frame_headers& to) {
  const unread_bytes packet = rest;
  const std::optional header = take<iphdr>(rest);
  if (!header) return;
  to.layers |= frame_headers::ipv4;
  std::memcpy(to.source_ip.data(), &header->saddr, sizeof header->saddr);
  std::memcpy(to.destination_ip.data(), &header->daddr, sizeof header->daddr);
  to.protocol = header->protocol;
  to.traffic_class = header->tos;
  to.hop_limit = header->ttl;
  const std::uint16_t fragment = be16toh(header->frag_off);
  to.fragment_flags = static_cast<std::uint8_t>(fragment >> 13);
  const std::size_t with_options = std::size_t{header->ihl} * 4;
  if ((fragment & IP_OFFMASK) == 0 && with_options <= packet.size())
    parse_ports(packet.subspan(with_options), to);
}

inline void parse_ipv6(unread_bytes rest, frame_headers& to) {
  const std::optional header = take<ip6_hdr>(rest);
  if (!header) return;
  to.layers |= frame_headers::ipv6;
  std::ranges::copy(header->ip6_src.s6_addr, to.source_ip.begin());
  std::ranges::copy(header->ip6_dst.s6_addr, to.destination_ip.begin());
  to.flow_label = header->ip6_flow & htobe32(0xfffff);
  to.protocol = header->ip6_nxt;
  to.traffic_class = static_cast<std::uint8_t>(be32toh(header->ip6_flow) >> 20);
  to.hop_limit = header->ip6_hlim;
  parse_ports(rest, to);
}

/// `frame` must hold an Ethernet header. A truncated later header counts as absent.
inline frame_headers parse_frame(std::span<const std::uint8_t> frame) {
  frame_headers found{};
  const ether_header ethernet = take<ether_header>(frame).value();
  std::ranges::copy(ethernet.ether_dhost, found.destination_mac.begin());
  std::ranges::copy(ethernet.ether_shost, found.source_mac.begin());
  found.ether_type = ethernet.ether_type;
  if (found.ether_type == htobe16(ETHERTYPE_VLAN)) {
    if (const std::optional vlan = take<vlan_header>(frame)) {
      found.layers |= frame_headers::vlan;
      found.vlan_tag = vlan->tag;
      found.ether_type = vlan->ether_type;
    }
  }
  if (found.ether_type == htobe16(ETHERTYPE_IP)) parse_ipv4(frame, found);
  if (found.ether_type == htobe16(ETHERTYPE_IPV6)) parse_ipv6(frame, found);
  return found;
}

struct frame_pattern {
  frame_headers value;
  frame_headers mask;

  [[nodiscard]] bool matches(const frame_headers& frame) const {
    static_assert(std::has_unique_object_representations_v<frame_headers>,
                  "padding would be compared");
    using words = std::array<std::uint64_t, sizeof(frame_headers) / sizeof(std::uint64_t)>;
    const auto seen = std::bit_cast<words>(frame);
    const auto wanted = std::bit_cast<words>(value);
    const auto compared = std::bit_cast<words>(mask);
    for (std::size_t i = 0; i < seen.size(); ++i) {
      if (((seen.at(i) ^ wanted.at(i)) & compared.at(i)) != 0) return false;
    }
    return true;
  }
};

}  // namespace softnic
