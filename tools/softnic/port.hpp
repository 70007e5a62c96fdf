#pragma once
// A port's addresses, and where a route through it leads.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include "shared.hpp"

namespace softnic {

port_identity identity_of(const adapter& cabling, std::uint16_t device_index);

/// The index at which a RoCE port has its RoCE v2 loopback address of either family.
constexpr std::uint8_t roce_v2_index(bool ipv4) { return ipv4 ? 5 : 7; }

int query_port(ibv_context* base, std::uint8_t number, ibv_port_attr* attributes, std::size_t size);

/// 0, or why a port cannot use this route.
int check_route(const port_identity& from, const ibv_ah_attr& route);

bool reaches(const port_identity& from, const ibv_ah_attr& route, const port_identity& to);

}  // namespace softnic
