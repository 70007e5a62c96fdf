#pragma once
// A port's addresses, and which ports an address vector reaches.

#include <infiniband/verbs.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "softnic/transport/shared_memory.hpp"

namespace softnic {

struct device;

/// Every port is a full member of both partitions.
inline constexpr std::array<std::uint16_t, 2> partition_keys{0xffff, 0x8001};

std::vector<port_identity> ports_of(const adapter& hardware, std::uint16_t device_index);

port_identity rail_port_of(const nic_model& nic);

/// Adds an address that no interface has here, as a container sees those of its host.
void add_foreign_gids(port_identity& port);

inline gid_bytes bytes_of(const ibv_gid& gid) { return std::bit_cast<gid_bytes>(gid); }

/// Port N has 127.0.0.N, on RoCE as a GID and everywhere for rdma_cm.
constexpr gid_bytes ipv4_address_of(std::uint8_t port) {
  return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, port};
}

/// The index at which a RoCE port has its RoCE v2 loopback address of either family.
constexpr std::uint8_t roce_v2_index(bool ipv4) { return ipv4 ? 5 : 7; }

int query_port(ibv_context* base, std::uint8_t number, ibv_port_attr* attributes, std::size_t size);

/// Returns 0, or an errno if the address vector is invalid for this device.
int check_route(const device& model, const ibv_ah_attr& route);

constexpr bool share_a_fabric(const port_identity& one, const port_identity& other) {
  return one.kind == other.kind && one.fabric == other.fabric;
}

bool reaches(const port_identity& from, const ibv_ah_attr& route, const port_identity& to);

}  // namespace softnic
