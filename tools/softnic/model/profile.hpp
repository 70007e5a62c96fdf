#pragma once
// The NICs that the embedded device can imitate. A profile imitates limits, never real speed.

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace softnic {

enum class network : std::uint8_t { infiniband, roce, iwarp };

/// One device of a profile.
struct adapter {
  network kind = network::infiniband;
  std::uint8_t fabric = 1;  ///< Only ports on the same fabric reach each other.
  bool active = true;
  std::uint8_t ports = 1;
  bool adds_ethernet_port = false;  ///< An extra RoCE port, after the others.
  std::uint8_t rail = 0;            ///< Decides its subnet, its leaf switch and its nearest GPU.
  std::uint32_t gbps = 100;
};

inline constexpr std::uint32_t max_nics = 10;
inline constexpr std::uint32_t max_hosts = 1024;
/// The rails from this one on are for storage, and have no GPU.
inline constexpr std::uint8_t gpu_rails = 8;

struct profile {
  std::string_view name;
  std::string_view summary;
  std::span<const adapter> adapters;
  std::uint32_t vendor_id = 0;
  std::uint32_t part_id = 0;
  std::uint32_t mtu = 4096;
  std::uint32_t inline_bytes = 0;
  std::uint8_t initiator_reads = 16;
  std::uint8_t responder_reads = 16;
  std::uint8_t read_sges = 4;
  int max_cqe = (1 << 22) - 1;
  int oversize_inline_error = ENOMEM;
  bool has_uc = false;
  bool has_ud = true;
  bool has_xrc = false;
  bool has_raw_packets = false;
  bool raw_on_any_port = false;  ///< Unrealistic, but lets raw tests use the default port.
  bool has_atomics = true;
  bool has_srq = true;
  bool has_immediates = true;
  bool has_extended_posting = false;
  bool has_extended_cqs = false;
  bool has_thread_domains = false;
  bool has_on_demand_paging = false;
  bool has_dmabuf = true;
  bool places_last_byte_last = false;
  bool grants_less_inline = false;  ///< Instead of refusing a queue pair that asks for too much.
  bool negates_post_errors = false;
  bool sets_no_errno = false;     ///< When it refuses a type of queue pair.
  bool breaks_wr_lists = false;   ///< ibv_wr_complete posts only the last WR of a batch.
  std::uint32_t ece_options = 0;  ///< 0 on a NIC without ECE.
  bool counts_memlock = true;
  bool moves_nothing = false;
  /// A GPU host. Its NICs have one paced port each, a PCI function and a network interface.
  bool has_rails = false;
  std::chrono::microseconds doorbell_cost{};
  std::chrono::microseconds completion_cost{};  ///< Per send completion, when it is polled.
  std::chrono::microseconds buffer_cost{};      ///< Per WR that is not inline.
};

/// Simulates a cost. It spins, because a sleep is neither short nor exact.
inline void spin_for(std::chrono::microseconds cost) {
  if (cost.count() == 0) return;
  const auto until = std::chrono::steady_clock::now() + cost;
  while (std::chrono::steady_clock::now() < until) {
  }
}

namespace layouts {
inline constexpr std::array infiniband{adapter{network::infiniband}};
inline constexpr std::array roce{adapter{network::roce}};
inline constexpr std::array dual_infiniband{adapter{.kind = network::infiniband, .ports = 2}};
inline constexpr std::array mixed{
    adapter{.kind = network::infiniband, .ports = 2, .adds_ethernet_port = true}};
inline constexpr std::array dual_roce{adapter{.kind = network::roce, .ports = 2}};
inline constexpr std::array iwarp{adapter{network::iwarp}};
inline constexpr std::array iwarp_first_down{adapter{network::iwarp, 1, false},
                                             adapter{network::iwarp}};
// Each host's Ethernet bond is a separate fabric: it carries TCP to the other host, but no RoCE.
inline constexpr std::array rails_ab{adapter{network::roce, 3}, adapter{network::infiniband, 1},
                                     adapter{network::infiniband, 2}};
inline constexpr std::array rails_ba{adapter{network::infiniband, 2}, adapter{network::roce, 4},
                                     adapter{network::infiniband, 1}};

/// No other profile reaches these fabrics. A spine joins InfiniBand's rails into one.
template <std::size_t Count>
constexpr std::array<adapter, Count> on_rails(network kind,
                                              const std::array<std::uint8_t, Count>& rails) {
  std::array<adapter, Count> nics;
  std::ranges::transform(rails, nics.begin(), [&](std::uint8_t rail) {
    return adapter{.kind = kind,
                   .fabric = static_cast<std::uint8_t>(kind == network::roce ? 16 + rail : 16),
                   .rail = rail,
                   .gbps = rail < gpu_rails ? 400U : 100U};
  });
  return nics;
}
inline constexpr auto rails8 = on_rails<8>(network::roce, {0, 1, 2, 3, 4, 5, 6, 7});
inline constexpr auto rails8_ib = on_rails<8>(network::infiniband, {0, 1, 2, 3, 4, 5, 6, 7});
inline constexpr auto rails8_mixed = on_rails<10>(network::roce, {0, 1, 2, 3, 8, 9, 4, 5, 6, 7});
}  // namespace layouts

/// A host of ConnectX-7 NICs.
constexpr profile gpu_host(std::string_view name, std::string_view summary,
                           std::span<const adapter> adapters) {
  return {.name = name,
          .summary = summary,
          .adapters = adapters,
          .vendor_id = 0x02c9,
          .part_id = 4129,
          .inline_bytes = 988,
          .has_uc = true,
          .has_xrc = true,
          .has_extended_posting = true,
          .has_extended_cqs = true,
          .has_thread_domains = true,
          .has_on_demand_paging = true,
          .places_last_byte_last = true,
          .counts_memlock = false,
          .has_rails = true};
}

/// perftest uses inline data and ibv_wr_* only on parts that it lists, such as this one.
inline constexpr std::uint32_t listed_part = 4119;

// clang-format off
inline constexpr std::array profiles{
  profile{.name = "default", .summary = "every feature, two InfiniBand ports and one Ethernet, no memlock limit",
          .adapters = layouts::mixed, .part_id = listed_part, .inline_bytes = 1024,
          .has_uc = true, .has_xrc = true, .has_raw_packets = true, .raw_on_any_port = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true,
          .has_on_demand_paging = true, .places_last_byte_last = true, .counts_memlock = false},
  profile{.name = "null", .summary = "work requests complete at once, and no data is copied",
          .adapters = layouts::mixed, .part_id = listed_part, .inline_bytes = 1024,
          .has_uc = true, .has_xrc = true, .has_raw_packets = true, .raw_on_any_port = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true,
          .counts_memlock = false, .moves_nothing = true},
  profile{.name = "costly", .summary = "costs 100 us per doorbell, 50 us per send completion, 50 us per non-inline WR",
          .adapters = layouts::infiniband, .inline_bytes = 256, .has_uc = true, .has_xrc = true, .has_extended_posting = true,
          .places_last_byte_last = true, .counts_memlock = false, .doorbell_cost = std::chrono::microseconds(100),
          .completion_cost = std::chrono::microseconds(50), .buffer_cost = std::chrono::microseconds(50)},
  profile{.name = "mlx5-ib", .summary = "ConnectX-4 and later on InfiniBand",
          .adapters = layouts::infiniband, .vendor_id = 0x02c9, .part_id = 4115, .inline_bytes = 988,
          .has_uc = true, .has_xrc = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true,
          .has_on_demand_paging = true, .places_last_byte_last = true},
  profile{.name = "mlx5-roce", .summary = "ConnectX-4 and later on Ethernet",
          .adapters = layouts::roce, .vendor_id = 0x02c9, .part_id = 4117, .mtu = 1024, .inline_bytes = 1004,
          .has_uc = true, .has_xrc = true, .has_raw_packets = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true,
          .has_on_demand_paging = true, .places_last_byte_last = true, .ece_options = 0b0111},
  profile{.name = "dual-roce", .summary = "mlx5-roce with two ports",
          .adapters = layouts::dual_roce, .vendor_id = 0x02c9, .part_id = 4117, .mtu = 1024, .inline_bytes = 1004,
          .has_uc = true, .has_xrc = true, .has_raw_packets = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true,
          .has_on_demand_paging = true, .places_last_byte_last = true, .ece_options = 0b1101},
  profile{.name = "mlx4", .summary = "ConnectX-3: two ports, unequal read depths, no ibv_wr_*",
          .adapters = layouts::dual_infiniband, .vendor_id = 0x02c9, .part_id = 4099, .mtu = 2048, .inline_bytes = 912,
          .initiator_reads = 128, .has_uc = true, .has_xrc = true, .has_raw_packets = true, .has_extended_cqs = true,
          .has_dmabuf = false},
  profile{.name = "irdma", .summary = "E810 on iWARP: no atomics or SRQ; two devices, the first down",
          .adapters = layouts::iwarp_first_down, .vendor_id = 0x8086, .part_id = 0x159b, .mtu = 1024, .inline_bytes = 101,
          .initiator_reads = 255, .responder_reads = 127, .max_cqe = (1 << 20) - 1, .oversize_inline_error = EINVAL,
          .has_ud = false, .has_atomics = false, .has_srq = false, .has_extended_cqs = true},
  profile{.name = "bnxt", .summary = "NetXtreme on RoCE: no UC, and ibv_wr_* loses all but the last WR of a list",
          .adapters = layouts::roce, .vendor_id = 0x14e4, .part_id = 0x16d7, .mtu = 1024, .inline_bytes = 96,
          .initiator_reads = 126, .responder_reads = 126, .max_cqe = (1 << 20) - 1,
          .has_raw_packets = true, .has_extended_posting = true, .sets_no_errno = true, .breaks_wr_lists = true},
  profile{.name = "qedr", .summary = "FastLinQ on RoCE: no UC or UD, negative error numbers",
          .adapters = layouts::roce, .vendor_id = 0x1077, .part_id = 0x8070, .mtu = 1024, .inline_bytes = 128,
          .initiator_reads = 32, .responder_reads = 32, .oversize_inline_error = EINVAL,
          .has_ud = false, .has_xrc = true, .has_dmabuf = false, .negates_post_errors = true},
  profile{.name = "cxgb4", .summary = "Chelsio on iWARP: no atomics or immediates, negative error numbers",
          .adapters = layouts::iwarp, .vendor_id = 0x1425, .part_id = 0x6401, .mtu = 1024, .inline_bytes = 280,
          .initiator_reads = 32, .responder_reads = 32, .read_sges = 1, .max_cqe = 65520,
          .has_ud = false, .has_atomics = false, .has_immediates = false, .has_dmabuf = false, .negates_post_errors = true},
  profile{.name = "qib", .summary = "TrueScale: accepts any inline size, but grants 0",
          .adapters = layouts::infiniband, .vendor_id = 0x1175, .part_id = 0x7322, .mtu = 2048,
          .initiator_reads = 255, .max_cqe = 0x2ffff, .has_uc = true, .has_dmabuf = false, .grants_less_inline = true},
  profile{.name = "rails-ab", .summary = "three devices: an Ethernet bond, InfiniBand fabric A, InfiniBand fabric B",
          .adapters = layouts::rails_ab, .inline_bytes = 988, .has_uc = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true},
  profile{.name = "rails-ba", .summary = "three devices: InfiniBand fabric B, an Ethernet bond, InfiniBand fabric A",
          .adapters = layouts::rails_ba, .inline_bytes = 988, .has_uc = true, .has_extended_posting = true,
          .has_extended_cqs = true, .has_thread_domains = true},
  gpu_host("rails8", "eight 400 Gb/s RoCE NICs on separate rails, each paced to 1 Gb/s", layouts::rails8),
  gpu_host("rails8-ib", "rails8 on InfiniBand, with a spine that joins the rails", layouts::rails8_ib),
  gpu_host("rails8-mixed", "rails8, and two 100 Gb/s storage NICs as soft4 and soft5", layouts::rails8_mixed),
};
// clang-format on

}  // namespace softnic
