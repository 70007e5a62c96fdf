#pragma once
// What only libmlx5 and libefa can tell: whether a port has DC or SRD, and within which limits.

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <string_view>

#include <fmt/format.h>

#include <verbench/setup/run_plan.hpp>
#include <verbench/verbs/efa.hpp>
#include <verbench/verbs/mlx5.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// Why a port cannot run a variant, where a vendor's library knows. Empty if it may.
inline std::optional<error> vendor_lack(const port& from, variant_id variant,
                                        bool unsolicited_writes = false) {
  ibv_context* const context = from.context.get();
  const auto lacks = [&](std::string_view what, const std::string& remedy) {
    return error(failure::unsupported, fmt::format("{} has no {}", from.device_name(), what),
                 remedy);
  };
  const std::optional<efa::device_attr> device = efa::query(context);
  if (!device) {
    if (variant.connection == connection_kind::srd)
      return lacks("SRD queue pairs, which need AWS's EFA",
                   "choose another type with `connection`");
    if (variant.connection == connection_kind::dc && !mlx5::drives(context)) {
      return lacks("DC queue pairs, which need a NIC that libmlx5 drives, such as ConnectX",
                   "choose another type with `connection`");
    }
    return std::nullopt;
  }

  if (variant.any_verb(is_atomic))
    return lacks("atomic operations", "the send, write and read tests need none");
  if (!qp_trial(context).has(variant.connection))
    return lacks(fmt::format("{} queue pairs", name(variant.connection)), "use `connection` SRD");
  if (variant.any_verb(is_read) && !device->has(efa::capability::rdma_read))
    return lacks("RDMA read", "use an instance type whose EFA has it");
  const std::string either = "use an instance type whose EFA has it, and a recent rdma-core";
  if (variant.any_verb(is_write) && !device->has(efa::capability::rdma_write))
    return lacks("RDMA write, or libefa is too old to report it", either);
  if (unsolicited_writes && !device->has(efa::capability::unsolicited_write))
    return lacks("unsolicited write, or libefa is too old to report it", either);
  return std::nullopt;
}

/// The port's own limits on a message and on reads are those of the standard types.
inline void apply_vendor_limits(const port& from, variant_id variant, port_offer& offer) {
  if (variant.connection == connection_kind::srd && !variant.every_verb(is_send)) {
    if (const auto device = efa::query(from.context.get()))
      offer.max_message = device->max_rdma_size;
  }
  if (variant.connection != connection_kind::dc) return;
  const mlx5::dc_limits limits = mlx5::query_dc(from.context.get());
  const auto lower = [](std::uint8_t& reads, std::uint64_t limit) {
    if (limit != 0 && limit < reads) reads = static_cast<std::uint8_t>(limit);
  };
  lower(offer.initiator_reads, limits.initiator_reads);
  lower(offer.responder_reads, limits.responder_reads);
}

inline void resolve_dci_streams(const run_plan& plan, settings& settings) {
  const std::uint32_t wanted = or_default(plan.opts.log_dci_streams, 0);
  const std::uint32_t most = mlx5::query_dc(plan.device.context.get()).log_streams;
  // A side that only is a target makes no DCI, so its device needs no streams.
  const bool has_initiators = plan.sends() || plan.latency();
  if (has_initiators && wanted > most) {
    if (most == 0)
      throw_unsupported(plan.device.device_name() + " has no DCI streams",
                        "leave `log_dci_streams` out");
    throw_usage(fmt::format("`log_dci_streams` {} is more than {} allows", wanted,
                            plan.device.device_name()),
                fmt::format("use at most {}", most));
  }
  settings.log_dci_streams = wanted;
  settings.log_active_dci_streams = plan.log_active_streams();
}

/// EFA's address handle holds nothing but the peer's GID. Only an SRD QP takes a service level, and
/// only with a recent libefa.
inline void resolve_efa_path(const run_plan& plan, settings& settings) {
  const options& opts = plan.opts;
  const auto ignores = [&](bool given, std::string_view option) {
    if (given) notify(opts, fmt::format("{} has no effect on this EFA device", option));
  };
  ignores(opts.dscp.value_or(0) != 0, "`dscp`");
  ignores(opts.traffic_class.value_or(0) != 0, "`traffic_class`");
  ignores(opts.type_of_service.value_or(0) != 0, "`type_of_service`");
  ignores(!opts.flow_labels.empty(), "`flow_labels`");
  ignores(opts.peer_lid.has_value(), "`peer_lid`");
  settings.type_of_service.reset();
  if (opts.service_level.value_or(0) == 0) return;

  const qp_trial trial(plan.device.context.get());
  qp_init with_level = trial.smallest(plan.variant.connection);
  with_level.srd.service_level = or_default<std::uint8_t>(opts.service_level, 0);
  if (with_level.is(connection_kind::srd) && try_create_qp(with_level)) return;
  ignores(true, "`service_level`");
  settings.service_level.reset();
}

/// The first EFA devices raise no interrupts, and libefa shows that only by refusing the CQ.
inline void check_efa_events(const run_plan& plan) {
  ibv_context* const context = plan.device.context.get();
  const auto channel = must_create("create a completion channel", ibv_create_comp_channel, context);
  if (!try_create(ibv_create_cq, context, 2, nullptr, channel.get(), 0) && errno == EOPNOTSUPP)
    throw_unsupported(plan.device.device_name() + " has no completion events",
                      "leave `events` out");
}

inline void resolve_vendor_settings(const run_plan& plan, settings& settings) {
  if (plan.variant.connection == connection_kind::dc) resolve_dci_streams(plan, settings);
  if (plan.on_efa()) resolve_efa_path(plan, settings);
  if (plan.on_efa() && plan.opts.events) check_efa_events(plan);
  settings.unsolicited_writes = plan.opts.unsolicited_writes;
}

}  // namespace verbench::detail
