#pragma once
// Checks that the two ports support the test, as far as queries can tell.

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/setup/run_plan.hpp>
#include <verbench/verbs/nic_clock.hpp>

namespace verbench::detail {

/// Some NICs round the number of outstanding reads to a power of two, up or down. The initiator
/// could then exceed the responder's number, so a power of two is used unless neither end rounds.
inline std::uint8_t reads_between(const port_offer& initiator, const port_offer& responder) {
  const std::uint8_t lower = std::min(initiator.initiator_reads, responder.responder_reads);
  return initiator.exact_reads && responder.exact_reads ? lower : std::bit_floor(lower);
}

inline void check_both_ports(const run_plan& plan) {
  const variant_id variant = plan.variant;
  for (const role side : {plan.side, other(plan.side)}) {
    const port_offer& port = plan.route.of(side).port;
    const std::string device = fmt::format("{} on the {}", port.identity.device, name(side));
    if (port.identity.iwarp && !plan.transport().on_iwarp) {
      throw_unsupported(
          fmt::format("{} is iWARP, which has no {}", device, name(variant.connection)),
          "use `connection` RC");
    }
    if (variant.any_verb(is_atomic) && !port.atomics) {
      throw_unsupported(device + " has no atomic operations",
                        "the send, write and read tests need none");
    }
  }
  if (variant.any_verb(is_read_or_atomic) && plan.transport().like_rc() &&
      reads_between(plan.route.client.port, plan.route.server.port) == 0) {
    throw_unsupported("these devices allow no outstanding reads",
                      "the send and write tests need none");
  }
}

inline bool pages_on_demand(const run_plan& plan) {
  ibv_device_attr_ex found{};
  if (ibv_query_device_ex(plan.device.context.get(), nullptr, &found) != 0) return false;

  const auto needed = plan.bits_of_verbs(+[](verb_kind verb) -> std::uint32_t {
    if (is_send(verb)) return IBV_ODP_SUPPORT_SEND;
    if (is_write(verb)) return IBV_ODP_SUPPORT_WRITE;
    return is_atomic(verb) ? IBV_ODP_SUPPORT_ATOMIC : IBV_ODP_SUPPORT_READ;
  });
  return (found.odp_caps.general_caps & IBV_ODP_SUPPORT) != 0 &&
         (plan.setup.odp_caps(plan.device.context.get(), found) & needed) == needed;
}

/// A device may take fewer SGEs in a read, and EFA takes as few in a write.
inline void check_sges(const run_plan& plan) {
  if (!plan.sends()) return;
  const ibv_device_attr& limits = plan.device.limits;
  const bool reads = std::ranges::any_of(
      plan.variant.is_mix() ? plan.opts.mix : std::vector{request_class{plan.variant.verb}},
      [&](const request_class& each) {
        return is_read(each.verb) || (plan.on_efa() && is_write(each.verb));
      });
  const bool has_own_limit = reads && limits.max_sge_rd > 0 && limits.max_sge_rd < limits.max_sge;
  const int most = has_own_limit ? limits.max_sge_rd : limits.max_sge;
  if (const std::uint64_t wanted = plan.opts.sges.value_or(1);
      wanted > 1 && std::cmp_greater(wanted, most)) {
    throw_usage(
        fmt::format("`sges` {} is more than {} takes in one {}", wanted, plan.device.device_name(),
                    has_own_limit ? "RDMA request of this kind" : "WR"),
        fmt::format("use at most {}", most));
  }
}

inline void check_own_device(const run_plan& plan) {
  const options& opts = plan.opts;
  const ibv_device_attr& limits = plan.device.limits;
  const auto lacks = [&](bool lacking, std::string_view feature, std::string_view option) {
    if (!lacking) return;
    throw_unsupported(fmt::format("{} has no {}", plan.device.label(), feature),
                      fmt::format("leave {} out", option));
  };
  lacks(opts.shared_receives && limits.max_srq == 0, "shared receive queues", "`shared_receives`");
  lacks(opts.multicast && limits.max_mcast_grp == 0, "multicast", "`multicast`");
  lacks(opts.on_demand_paging && !pages_on_demand(plan), "on-demand paging for this test",
        "`on_demand_paging`");
  lacks(opts.peer_lid && plan.device.ethernet(), "LIDs, because it is Ethernet", "`peer_lid`");
  lacks(opts.probe_service_level && (plan.device.iwarp() || plan.on_efa()),
        "service level for a single QP", "`probe_service_level`");
  lacks(opts.probe_dscp && (!plan.device.ethernet() || plan.by_rdma_cm() || plan.on_efa()),
        "DSCP for a single QP, which needs RoCE without rdma_cm", "`probe_dscp`");
  check_sges(plan);
  if (opts.regions && std::cmp_greater(*opts.regions, limits.max_mr)) {
    throw_usage(fmt::format("`regions` {} is more than {} allows", *opts.regions,
                            plan.device.device_name()),
                fmt::format("use at most {}", limits.max_mr));
  }
  if (plan.reads_timestamps()) nic_clock::check(plan.device);
  if (plan.device.iwarp()) {
    lacks(opts.service_level.value_or(0) != 0, "service levels, because it is iWARP",
          "`service_level`");
    lacks(!opts.flow_labels.empty(), "flow labels, because it is iWARP", "`flow_labels`");
    lacks(descriptor_of(&options::ack_timeout).is_requested(opts) ||
              descriptor_of(&options::retry_count).is_requested(opts),
          "retry settings, because it is iWARP", "`ack_timeout` and `retry_count`");
    lacks(opts.dual_port, "dual-port mode, because it is iWARP", "`dual_port`");
  }
  const auto vectors = static_cast<std::uint64_t>(plan.device.context->num_comp_vectors);
  if (opts.completion_vector && *opts.completion_vector >= vectors) {
    throw_usage(fmt::format("`completion_vector` {} is more than {} has", *opts.completion_vector,
                            plan.device.device_name()),
                fmt::format("use at most {}", vectors - 1));
  }
  if (plan.by_rdma_cm() && (opts.pkey_index.value_or(0) != 0 || opts.peer_lid)) {
    throw_usage(
        "`pkey_index` and `peer_lid` cannot go with rdma_cm, which takes both from the route",
        "name the server by an address on that partition");
  }
}

}  // namespace verbench::detail
