#pragma once
// A query of the local ports, for a program that adapts its options to them before a run.

#include <vector>

#include <verbench/setup/port_offer.hpp>

namespace verbench {

struct usable_port {
  bool ethernet = false;
  bool iwarp = false;
  bool needs_grh = false;       ///< With these options, its packets always carry a GRH.
  bool has_ip_address = false;  ///< rdma_cm can use it. Looked up only for an rdma_cm variant.
};

/// The active ports that a run with these options could use. Throws `error` if there is none.
inline std::vector<usable_port> usable_ports(variant_id variant, const options& opts) {
  const std::vector<detail::port> ports = detail::ports_for(variant, opts);
  std::vector<detail::rdma_address> addresses;
  if (variant.rdma_cm) addresses = detail::rdma_addresses();
  std::vector<usable_port> found;
  found.reserve(ports.size());
  for (const detail::port& each : ports) {
    found.push_back({each.ethernet(), each.iwarp(), detail::needs_route_header(each, opts),
                     !detail::ip_ends(each, addresses).empty()});
  }
  return found;
}

}  // namespace verbench
