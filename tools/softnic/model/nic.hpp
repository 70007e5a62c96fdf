#pragma once
// One NIC of one host, with the setup's faults applied.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/verbs/address.hpp>

#include "softnic/model/flap_schedule.hpp"
#include "softnic/model/setup.hpp"

namespace softnic {

/// What a weak NIC, switch or path divides the bandwidth by.
inline constexpr double weak_divisor = 4;

/// The counts refer to the WRs that the posting side's open device has executed.
struct data_faults {
  setup::number error_after;
  setup::number loss_percent;
  setup::number corrupt_request;
  setup::number drop_writes_after;
};

/// What a port and its cabling do to traffic. It is in shared memory, so that a fault at one end
/// acts on the WRs that the other end posts.
struct link_model {
  double ns_per_byte = 0;  ///< In each direction. 0 if the port is not paced.
  flap_schedule flaps;
  data_faults faults;
  bool harms_peers = false;  ///< Whether `faults` also apply to the WRs that arrive here.
  setup::number bad_flow_label;
  setup::number dead_flow_label;
  bool marks_ecn = false;
  bool ignores_cnps = false;

  bool in_cluster = false;
  std::uint32_t host = 0;  ///< From 0, as are the next two, which together name its leaf switch.
  std::uint32_t group = 0;
  std::uint8_t cabled_rail = 0;
  bool has_weak_leaf = false;
  bool has_weak_spine = false;
};

struct nic_model {
  adapter hardware;
  std::uint16_t index = 0;
  std::uint32_t mtu = 0;
  std::uint32_t part_id = 0;
  std::string_view board_id;  ///< Only a NIC on rails has one.
  std::string_view firmware;
  std::uint32_t pcie_lanes = 16;
  bool has_address = true;
  bool has_bit_errors = false;
  bool is_paused = false;
  bool is_pausing = false;
  link_model link;

  [[nodiscard]] bool has_link() const { return hardware.active && !link.flaps.is_down_now(); }

  // Only a NIC on rails has a network interface.
  [[nodiscard]] std::string interface_name() const;
  [[nodiscard]] std::uint32_t interface_index() const;
  [[nodiscard]] std::array<std::uint8_t, 6> mac() const;
  /// Rail R is the subnet 127.(100 + R).0.0/16, so a socket to any host's NIC stays on loopback.
  [[nodiscard]] verbench::ip_address ip() const;
};

/// The rail whose subnet holds this address, if any.
std::optional<std::uint8_t> rail_of_address(const verbench::ip_address& address);

/// From 0. Without a cluster, every rank is on host 0.
std::uint32_t host_of_rank(const setup& config, int rank);

std::vector<nic_model> nics_of_host(const setup& config, std::uint32_t host);

}  // namespace softnic
