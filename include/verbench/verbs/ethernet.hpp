#pragma once
// The options and sizes of raw Ethernet frames.

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>

#include <verbench/verbs/address.hpp>

namespace verbench {

using mac_address = std::array<std::uint8_t, 6>;

/// Which frames reach a raw queue pair.
enum class steering : std::uint8_t { addressed, promiscuous, sniffer, multicast };

/// The header fields of the frames that this side sends. Received frames have local and remote
/// swapped. IP addresses add an IP header, and ports add a UDP or TCP header.
struct frame_options {
  using number = std::optional<std::uint64_t>;

  std::optional<mac_address> local_mac{};
  std::optional<mac_address> remote_mac{};
  std::optional<ip_address> local_ip{};
  std::optional<ip_address> remote_ip{};
  number local_port{};
  number remote_port{};
  bool tcp = false;  ///< A TCP header instead of a UDP header.
  number ethertype{};
  number hop_limit{};      ///< IPv4's TTL, or IPv6's hop limit.
  number vlan_priority{};  ///< If set, frames have a VLAN tag. 8 cycles through all priorities.
  number flows{};          ///< Each further flow adds 1 to both ports.
  number flows_burst{};    ///< Frames of one flow before the next flow.
  number typical_packet_size{};  ///< A hint for packet pacing, in bytes.
  steering accepted = steering::addressed;
  bool forwards = false;  ///< Send each received frame back.

  friend bool operator==(const frame_options&, const frame_options&) = default;
};

namespace detail {

/// A frame's size includes the frame check sequence (FCS), which the NIC adds.
inline constexpr std::uint32_t fcs_bytes = 4;
inline constexpr std::uint32_t least_frame_bytes = 64;
inline constexpr std::uint32_t usual_frame_limit = 1518;
inline constexpr std::uint64_t usual_vlan = 1;
/// The `vlan_priority` that gives each frame the next of the eight priorities.
inline constexpr std::uint64_t rotating_priority = 8;

inline bool uses_ipv4(const frame_options& frames) {
  return frames.local_ip && is_ipv4(*frames.local_ip);
}

inline std::uint32_t header_bytes(const frame_options& frames) {
  std::uint32_t bytes = frames.vlan_priority ? 18 : 14;
  if (frames.local_ip) bytes += uses_ipv4(frames) ? 20U : 40U;
  if (frames.local_port) bytes += frames.tcp ? 20U : 8U;
  return bytes;
}

/// The number of frames after which the headers repeat.
inline std::uint64_t frames_in_cycle(const frame_options& frames) {
  const std::uint64_t flows = frames.flows.value_or(1);
  return std::lcm(flows == 1 ? 1 : flows * frames.flows_burst.value_or(1),
                  frames.vlan_priority == rotating_priority ? 8U : 1U);
}

/// The MAC address of an IP multicast group (RFC 1112 and RFC 2464).
inline mac_address multicast_mac(const ip_address& group) {
  if (!is_ipv4(group)) return {0x33, 0x33, group[12], group[13], group[14], group[15]};
  return {0x01, 0x00, 0x5e, static_cast<std::uint8_t>(group[13] & 0x7f), group[14], group[15]};
}

}  // namespace detail
}  // namespace verbench
