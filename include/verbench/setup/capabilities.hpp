#pragma once
// Whether the two ports can do what is asked of them, as far as queries tell.

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include <fmt/format.h>

#include <verbench/setup/run_plan.hpp>
#include <verbench/verbs/queue_pair.hpp>

namespace verbench::detail {

/// Hardware rounds a read depth to a power of two, so both sides use one to begin with.
inline std::uint8_t reads_between(const port_offer& initiator, const port_offer& responder) {
  return std::bit_floor(std::min(initiator.initiator_reads, responder.responder_reads));
}

/// Scripts spell the defaults out for every connection type.
inline bool tunes_retries(const options& given) {
  return given.ack_timeout.value_or(ack_timeout_67ms) != ack_timeout_67ms ||
         given.retry_count.value_or(most_retries) != most_retries;
}

inline void check_both_ports(const agreement& deal) {
  const variant_id variant = deal.variant;
  for (const role side : {deal.side, other(deal.side)}) {
    const port_offer& port = deal.route.of(side).port;
    const std::string device = fmt::format("{} on the {}", port.identity.device, name(side));
    if (port.identity.iwarp && !deal.over(connection_kind::rc)) {
      unsupported(fmt::format("{} is iWARP, which has no {}", device, name(variant.connection)),
                  "use -c RC");
    }
    if (is_atomic(variant.verb) && !port.atomics) {
      unsupported(device + " has no atomic operations", "the send, write and read tests need none");
    }
  }
  if (fetches(variant.verb) && reads_between(deal.route.client.port, deal.route.server.port) == 0) {
    unsupported("these devices allow no outstanding reads", "the send and write tests need none");
  }
}

inline bool pages_on_demand(const agreement& deal) {
  ibv_device_attr_ex found{};
  if (ibv_query_device_ex(deal.device.context.get(), nullptr, &found) != 0) return false;
  const auto& by_type = found.odp_caps.per_transport_caps;
  std::uint32_t granted = deal.over(connection_kind::rc) ? by_type.rc_odp_caps : 0;
  if (deal.over(connection_kind::uc)) granted = by_type.uc_odp_caps;
  if (deal.over(connection_kind::ud)) granted = by_type.ud_odp_caps;
  if (deal.over(connection_kind::xrc)) granted = found.xrc_odp_caps;

  const verb_kind verb = deal.variant.verb;
  std::uint32_t needed = is_atomic(verb) ? IBV_ODP_SUPPORT_ATOMIC : IBV_ODP_SUPPORT_READ;
  if (is_write(verb)) needed = IBV_ODP_SUPPORT_WRITE;
  if (is_send(verb)) needed = IBV_ODP_SUPPORT_SEND;
  return (found.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0 && (granted & needed) != 0;
}

inline void check_own_device(const agreement& deal) {
  const options& given = deal.given;
  const ibv_device_attr& limits = deal.device.limits;
  const auto lacks = [&](bool lacking, std::string_view feature, std::string_view flag) {
    if (!lacking) return;
    unsupported(fmt::format("{} has no {}", deal.device.label(), feature),
                fmt::format("leave {} out", flag));
  };
  lacks(given.shared_receives && limits.max_srq == 0, "shared receive queues", "--use-srq");
  lacks(given.multicast && limits.max_mcast_grp == 0, "multicast", "-g");
  lacks(given.on_demand_paging && !pages_on_demand(deal), "on-demand paging for this test",
        "--odp");
  lacks(given.peer_lid && deal.device.ethernet(), "LIDs, being Ethernet", "--dlid");
  if (deal.device.iwarp()) {
    lacks(given.service_level.value_or(0) != 0, "service levels, being iWARP", "-S");
    lacks(!given.flow_labels.empty(), "flow labels, being iWARP", "--flow_label");
    lacks(tunes_retries(given), "retries of its own, being iWARP", "-u and --retry_count");
    lacks(given.dual_port, "way to connect two ports by hand, being iWARP", "-O");
  }
  const auto vectors = static_cast<std::uint64_t>(deal.device.context->num_comp_vectors);
  if (given.completion_vector && *given.completion_vector >= vectors) {
    refuse(fmt::format("-X {} is more than {} has", *given.completion_vector,
                       deal.device.device_name()),
           fmt::format("use at most {}", vectors - 1));
  }
  if (deal.by_rdma_cm() && (given.pkey_index.value_or(0) != 0 || given.peer_lid)) {
    refuse("--pkey_index and --dlid cannot go with rdma_cm, which takes both from the route",
           "name the server by an address on that partition");
  }
}

}  // namespace verbench::detail
