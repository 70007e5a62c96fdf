#pragma once
// A query of the local ports, for a program that adapts its options to them before a run.

#include <algorithm>
#include <cstddef>
#include <span>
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

/// RC, unless the ports that the options allow have SRD and no RC, as EFA's do. It leaves any
/// problem with the ports for the run to report.
inline connection_kind default_connection(const options& opts) {
  int count = 0;
  const detail::owned<ibv_device*> list(ibv_get_device_list(&count));
  // Opening devices takes time, and InfiniBand, RoCE and iWARP all have RC.
  const auto is_standard = [](const ibv_device* device) {
    return device->transport_type == IBV_TRANSPORT_IB ||
           device->transport_type == IBV_TRANSPORT_IWARP;
  };
  if (!list ||
      std::ranges::all_of(std::span(list.get(), static_cast<std::size_t>(count)), is_standard))
    return connection_kind::rc;
  try {
    const std::vector<detail::port> ports =
        detail::active_ports(opts.device, detail::narrow(opts.device_port));
    for (const connection_kind kind : {connection_kind::rc, connection_kind::srd}) {
      const auto has_kind = [&](const detail::port& each) {
        return detail::qp_trial(each.context.get()).has(kind);
      };
      if (std::ranges::any_of(ports, has_kind)) return kind;
    }
  } catch (const error&) {
    return connection_kind::rc;
  }
  return connection_kind::rc;
}

}  // namespace verbench
