#pragma once
// How the QPs of one connection type are created and connected. Each type has a file here.

#include <infiniband/verbs.h>

#include <cstdint>

#include <verbench/measure/result.hpp>

namespace verbench::detail {

struct endpoint;
class control_connection;
class peer_monitor;

struct transport_setup {
  /// Creates the endpoint's CQs, SRQs and QPs, and leaves the QPs in RESET.
  void (*create)(endpoint&, peer_monitor&);

  /// Returns what the peer needs to reach this side.
  addressing (*publish)(endpoint&, peer_monitor&);

  /// Takes the QPs to RTS. The peer may not be able to receive until after a barrier.
  void (*connect)(endpoint&, peer_monitor&, const addressing& local, const addressing& remote);

  /// Takes the place of `publish` and `connect` where rdma_cm connects. Null if it cannot.
  addressing (*connect_by_rdma_cm)(endpoint&, control_connection&);

  /// The IBV_ODP_SUPPORT_* bits that a device reports for this type.
  std::uint32_t (*odp_caps)(ibv_context*, const ibv_device_attr_ex&);
};

/// Each type's file defines this for its type, so a program compiles only the set-up that it uses.
template <connection_kind>
extern const transport_setup setup_for;

/// Finds the set-up of a type among those that the program has compiled.
using setup_lookup = transport_setup (*)(connection_kind);

}  // namespace verbench::detail
