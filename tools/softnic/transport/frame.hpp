#pragma once
// The headers of an Ethernet frame, as far as flow rules can see them.

#include <linux/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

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

/// `frame` must hold an Ethernet header. A truncated later header counts as absent.
frame_headers parse_frame(std::span<const std::uint8_t> frame);

struct frame_pattern {
  frame_headers value;
  frame_headers mask;

  [[nodiscard]] bool matches(const frame_headers& frame) const;
};

}  // namespace softnic
