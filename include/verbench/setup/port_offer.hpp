#pragma once
// Builds the offer: the ports and addresses that this side could use.

#include <infiniband/verbs.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/config/options.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/os/pages.hpp>
#include <verbench/setup/out_of_order.hpp>
#include <verbench/setup/path_selection.hpp>
#include <verbench/setup/vendor_limits.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::detail {

inline constexpr std::size_t max_offered_ports = 64;
inline constexpr std::size_t max_offered_ends = 64;

/// A container that shares its host's device also sees the GIDs of the host and of other
/// containers.
inline void prefer_own_namespace(std::vector<gid_entry>& entries) {
  const net_interfaces ours;
  const auto is_foreign = [&](const gid_entry& entry) {
    return ours.owner_of(entry.value, entry.interface_index).empty();
  };
  if (!std::ranges::all_of(entries, is_foreign)) std::erase_if(entries, is_foreign);
}

/// The entries of a port's GID table that the options allow.
inline std::vector<path_end> gid_ends(const port& from, const options& opts) {
  std::vector<gid_entry> entries = from.gids();
  if (from.ethernet() && !opts.gid_index) prefer_own_namespace(entries);
  std::vector<path_end> ends;
  for (const gid_entry& entry : entries) {
    const bool allowed =
        opts.gid_index ? entry.index == *opts.gid_index : from.ethernet() || entry.index == 0;
    if (allowed && entry.index <= 255) ends.push_back({entry.value, entry.index, entry.type});
  }
  return ends;
}

inline std::vector<path_end> ip_ends(const port& from, std::span<const rdma_address> addresses) {
  std::vector<path_end> ends;
  for (const rdma_address& address : addresses) {
    if (address.device == from.device_name() && address.port == from.number)
      ends.push_back({address.ip});
  }
  return ends;
}

/// rdma_cm chooses the GID. But a RoCE GID is an IP address, so -x can select the source address if
/// the control connection uses none of this port's.
inline void prefer_address_of_gid(const port& from, const options& opts,
                                  std::vector<path_end>& ends) {
  if (!opts.gid_index || std::ranges::any_of(ends, &path_end::on_route)) return;
  const auto entry = from.gid_at(static_cast<std::uint32_t>(*opts.gid_index));
  for (path_end& end : ends) end.on_route = entry && entry->value == end.address;
}

inline void check_gid_index(std::span<const port> ports, std::uint64_t index) {
  const auto has_it = [&](const port& p) { return p.gid_at(static_cast<std::uint32_t>(index)); };
  if (std::ranges::any_of(ports, [&](const port& p) { return has_it(p).has_value(); })) return;
  std::vector<std::string> choices;
  for (const gid_entry& entry : ports.front().gids()) {
    choices.push_back(fmt::format("{} ({})", entry.index, to_text(entry.value)));
  }
  throw_usage(
      fmt::format("`gid_index` {} is an empty GID entry on {}", index, ports.front().label()),
      fmt::format("leave `gid_index` out, or use {}", fmt::join(choices, " or ")));
}

/// The ports that the options allow. With -O, -i names only the first of the two.
inline std::vector<port> ports_for(variant_id variant, const options& opts) {
  std::vector<port> ports = active_ports(opts.device, narrow(opts.device_port));
  if (opts.dual_port) ports = active_ports(opts.device, std::nullopt);
  for (port& each : ports) {
    if (!opts.force_link) break;
    each.link.link_layer = *opts.force_link == link_layer::ethernet ? IBV_LINK_LAYER_ETHERNET
                                                                    : IBV_LINK_LAYER_INFINIBAND;
  }
  if (opts.gid_index && !variant.rdma_cm) check_gid_index(ports, *opts.gid_index);
  return ports;
}

/// A traffic class and a flow label travel in the GRH, which is optional on InfiniBand.
inline bool marks_packets(const options& opts) {
  return opts.traffic_class.value_or(0) != 0 || opts.type_of_service.value_or(0) != 0 ||
         opts.dscp.value_or(0) != 0 || !opts.flow_labels.empty();
}

/// Whether packets need a GRH even without a traffic class or a flow label.
inline bool needs_route_header(const port& from, const options& opts) {
  return from.ethernet() || from.is_efa() || opts.gid_index || opts.multicast ||
         (from.link.flags & IBV_QPF_GRH_REQUIRED) != 0;
}

inline port_offer offer_port(const port& from, const options& opts) {
  const auto reads = [&](int limit) {
    return static_cast<std::uint8_t>(std::clamp(limit, 0, 255));
  };
  port_offer offer;
  offer.identity = from.identity();
  offer.lid = from.link.lid;
  offer.second_only = opts.device_port.value_or(from.number) != from.number;
  offer.needs_gid = needs_route_header(from, opts) || marks_packets(opts);
  offer.mtu = std::min(bytes_of(from.link.active_mtu),
                       std::bit_floor(std::max(or_default(opts.mtu, 4096), 256U)));
  // MANA reports 0, which tells nothing. If a message is too long after all, its CQE says so.
  offer.max_message = from.link.max_msg_sz != 0 ? from.link.max_msg_sz : 1U << 30;
  offer.initiator_reads = reads(from.limits.max_qp_init_rd_atom);
  offer.responder_reads = reads(from.limits.max_qp_rd_atom);
  // A NIC that rounds these numbers to powers of two has such a power as its own limit.
  offer.exact_reads = !std::has_single_bit(static_cast<unsigned>(from.limits.max_qp_rd_atom));
  if (opts.outstanding_reads) {
    const auto asked = static_cast<std::uint8_t>(*opts.outstanding_reads);
    offer.initiator_reads = std::min(offer.initiator_reads, asked);
    offer.responder_reads = std::min(offer.responder_reads, asked);
  }
  offer.atomics = from.limits.atomic_cap != IBV_ATOMIC_NONE;
  return offer;
}

/// Leaves a port that cannot run the test with no address, so that no path uses it. Throws if that
/// is true of every port.
inline void fit_to_variant(std::span<const port> ports, variant_id variant, const options& opts,
                           message::offer& offer) {
  std::vector<error> lacks;
  for (std::size_t i = 0; i < offer.ports.size(); ++i) {
    apply_vendor_limits(ports[i], variant, offer.ports[i]);
    if (std::optional<error> lack = vendor_lack(ports[i], variant, opts.unsolicited_writes)) {
      offer.ports[i].ends.clear();
      lacks.push_back(std::move(*lack));
    }
  }
  if (lacks.size() == offer.ports.size()) throw error(lacks.front());
}

inline message::offer make_offer(std::span<const port> ports, variant_id variant,
                                 const options& opts,
                                 const std::optional<ip_address>& control_address) {
  // Asking rdma_cm costs time, so it is asked only if the answer can matter.
  const bool ask = ports.size() > 1 || connects_by_rdma_cm(variant, ports.front().identity());
  const std::vector<rdma_address> addresses = ask ? rdma_addresses() : std::vector<rdma_address>{};
  const auto is_control = [&](const path_end& end) { return end.address == control_address; };

  message::offer offer{{}, page_bytes(), cache_line_bytes(), true};
  for (const port& from : ports.first(std::min(ports.size(), max_offered_ports))) {
    port_offer& next = offer.ports.emplace_back(offer_port(from, opts));
    next.out_of_order = can_place_out_of_order(from, variant, opts) && !needs_order(variant, opts);
    const std::vector<path_end> ips = ip_ends(from, addresses);
    next.ends = connects_by_rdma_cm(variant, next.identity) ? ips : gid_ends(from, opts);
    const auto has_ipv4 = [](const path_end& end) { return is_ipv4(end.address); };
    // A multicast group needs a source address of the same IP family.
    const bool ipv6_group = opts.multicast_group && !is_ipv4(*opts.multicast_group);
    if ((opts.prefer_ipv6_gid || ipv6_group) && !std::ranges::all_of(next.ends, has_ipv4))
      std::erase_if(next.ends, has_ipv4);
    for (path_end& end : next.ends) end.on_route = is_control(end);
    next.on_route =
        std::ranges::any_of(ips, is_control) || std::ranges::any_of(next.ends, is_control);
    if (variant.rdma_cm) prefer_address_of_gid(from, opts, next.ends);
    std::ranges::sort(next.ends, {}, [](const path_end& end) {
      return std::tuple(!end.on_route, end.gid_index, end.address);
    });
    next.ends.resize(std::min(next.ends.size(), max_offered_ends));
  }
  fit_to_variant(ports, variant, opts, offer);
  return offer;
}

inline void check_offer(const message::offer& offer) {
  const auto power_of_two_within = [](std::uint32_t value, std::uint32_t least,
                                      std::uint32_t most) {
    return std::has_single_bit(value) && value >= least && value <= most;
  };
  const auto sane = [&](const port_offer& port) {
    return power_of_two_within(port.mtu, 256, 4096) && port.ends.size() <= max_offered_ends;
  };
  if (!power_of_two_within(offer.page_bytes, 4096, 1 << 20) ||
      !power_of_two_within(offer.cache_line_bytes, 64, 1024) ||
      offer.ports.size() > max_offered_ports || !std::ranges::all_of(offer.ports, sane)) {
    wire::malformed();
  }
}

}  // namespace verbench::detail
