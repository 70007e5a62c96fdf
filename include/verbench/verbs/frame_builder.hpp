#pragma once
// Writes the Ethernet, VLAN, IP and UDP or TCP headers of a raw frame.

#include <netinet/in.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include <verbench/verbs/ethernet.hpp>

namespace verbench::detail {

/// The checksum of RFC 1071. `sum` holds the words of a pseudo-header.
inline std::uint16_t internet_checksum(std::span<const std::byte> bytes, std::uint64_t sum = 0) {
  for (std::size_t i = 0; i < bytes.size(); ++i)
    sum += static_cast<std::uint64_t>(bytes[i]) << (i % 2 == 0 ? 8 : 0);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<std::uint16_t>(~sum);
}

/// Writes the headers over the start of a frame whose payload is in place.
class frame_builder {
 public:
  struct marks {
    std::uint8_t traffic_class = 0;
    std::uint32_t flow_label = 0;
  };

  /// `frame` excludes the FCS. `number` is the frame's position in the cycle of headers.
  frame_builder(const frame_options& frames, marks marked, std::uint64_t number,
                std::span<std::byte> frame)
      : frames_(frames), marked_(marked), number_(number), rest_(frame) {}

  void build() && {
    put_ethernet();
    if (frames_.local_ip) uses_ipv4(frames_) ? put_ipv4() : put_ipv6();
    if (frames_.local_port) put_transport();
  }

 private:
  void put_ethernet() {
    put(frames_.remote_mac.value_or(mac_address{}));
    put(frames_.local_mac.value_or(mac_address{}));
    if (const auto priority = frames_.vlan_priority) {
      put(2, 0x8100);
      put(2, (*priority == rotating_priority ? number_ % 8 : *priority) << 13 | usual_vlan);
    }
    std::uint64_t usual = uses_ipv4(frames_) ? 0x0800 : 0x86dd;
    // Without IP, the field is the payload's length if that fits, or else the experimental type.
    if (const std::size_t payload = rest_.size() - 2; !frames_.local_ip)
      usual = payload <= 1500 ? payload : 0x88b5;
    put(2, frames_.ethertype.value_or(usual));
  }

  void put_ipv4() {
    const std::span<std::byte> packet = rest_;
    put(1, 0x45);  // Version 4, and five words.
    put(1, marked_.traffic_class);
    put(2, packet.size());
    put(4, 0x4000);  // No identification, and do not fragment.
    put(1, frames_.hop_limit.value_or(64));
    put(1, protocol());
    const std::span<std::byte> checksum = put(2, 0);
    put_addresses(ipv4_prefix.size());
    store(checksum, internet_checksum(packet.first(20)));
  }

  void put_ipv6() {
    put(4, (6U << 28) | (std::uint32_t{marked_.traffic_class} << 20) | marked_.flow_label);
    put(2, rest_.size() - 36);
    put(1, protocol());
    put(1, frames_.hop_limit.value_or(64));
    put_addresses(0);
  }

  void put_addresses(std::size_t skipped) {
    const std::span<std::byte> start = rest_;
    for (const auto& ip : {frames_.local_ip, frames_.remote_ip}) {
      const ip_address bytes = ip.value_or(ip_address{});
      put(std::span(bytes).subspan(skipped));
    }
    address_sum_ =
        static_cast<std::uint16_t>(~internet_checksum(start.first(start.size() - rest_.size())));
  }

  void put_transport() {
    const std::span<std::byte> segment = rest_;
    const std::uint64_t flow =
        number_ / frames_.flows_burst.value_or(1) % frames_.flows.value_or(1);
    put(2, frames_.local_port.value_or(0) + flow);
    put(2, frames_.remote_port.value_or(0) + flow);
    if (frames_.tcp) {
      put(8, 0);       // Sequence and acknowledgement numbers.
      put(2, 0x5010);  // Five words, and ACK.
      put(2, 0xffff);  // The window.
    } else {
      put(2, segment.size());
    }
    const std::span<std::byte> checksum = put(2, 0);
    if (frames_.tcp) put(2, 0);  // The urgent pointer.
    const std::uint16_t sum =
        internet_checksum(segment, address_sum_ + protocol() + segment.size());
    store(checksum, sum == 0 && !frames_.tcp ? 0xffff : sum);  // To UDP, 0 means none.
  }

  [[nodiscard]] std::uint64_t protocol() const {
    if (!frames_.local_port) return IPPROTO_NONE;
    return frames_.tcp ? IPPROTO_TCP : IPPROTO_UDP;
  }

  static void store(std::span<std::byte> field, std::uint64_t value) {
    for (std::size_t i = field.size(); i-- != 0; value >>= 8)
      field[i] = static_cast<std::byte>(value);
  }

  /// Appends a big-endian field.
  std::span<std::byte> put(std::size_t bytes, std::uint64_t value) {
    const std::span<std::byte> field = rest_.first(bytes);
    store(field, value);
    rest_ = rest_.subspan(bytes);
    return field;
  }

  void put(std::span<const std::uint8_t> bytes) {
    for (const std::uint8_t each : bytes) put(1, each);
  }

  const frame_options& frames_;
  marks marked_;
  std::uint64_t number_;
  std::span<std::byte> rest_;
  std::uint64_t address_sum_ = 0;
};

}  // namespace verbench::detail
