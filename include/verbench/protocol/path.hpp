#pragma once
// Which port, and which address on it, each side uses. Both sides offer what they have and then
// make the same choice from the same two offers.

#include <infiniband/verbs.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/protocol/messages.hpp>
#include <verbench/protocol/options.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/cm.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline constexpr std::size_t max_offered_ports = 64;
inline constexpr std::size_t max_offered_ends = 64;

inline bool connects_by_rdma_cm(variant_id variant, const host& end) {
  return variant.rdma_cm || end.iwarp;
}

inline std::string label(const host& end) {
  return fmt::format("{} port {}", end.device, end.device_port);
}

inline std::string describe(const path_end& end) {
  if (end.gid_type == IBV_GID_TYPE_IB) return to_text(end.address);
  return fmt::format("-x {}: {}, RoCE v{}", end.gid_index, to_text(end.address),
                     end.gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1);
}

inline std::string describe(const message::offer& side) {
  std::vector<std::string> ports;
  for (const port_offer& port : side.ports) {
    std::vector<std::string> ends;
    ends.reserve(port.ends.size());
    for (const path_end& end : port.ends) ends.push_back(describe(end));
    if (ends.empty()) ends.emplace_back("no usable address");
    ports.push_back(fmt::format("{} ({} [{}])", label(port.identity), port.identity.network(),
                                fmt::join(ends, "] [")));
  }
  return fmt::format("{}", fmt::join(ports, ", "));
}

/// The entries of a port's GID table that the options leave open.
inline std::vector<path_end> gid_ends(const port& from, const options& given) {
  std::vector<path_end> ends;
  for (const gid_entry& entry : from.gids()) {
    const bool allowed =
        given.gid_index ? entry.index == *given.gid_index : from.ethernet() || entry.index == 0;
    if (allowed && entry.index <= 255) ends.push_back({entry.value, entry.index, entry.type});
  }
  return ends;
}

/// A port's IP addresses. A RoCE GID is such an address, so -x narrows these too.
inline std::vector<path_end> ip_ends(const port& from, const options& given,
                                     std::span<const rdma_address> addresses) {
  std::optional<gid_entry> only;
  if (given.gid_index && from.ethernet() && !from.iwarp()) {
    only = from.gid_at(static_cast<std::uint32_t>(*given.gid_index));
  }
  std::vector<path_end> ends;
  for (const rdma_address& address : addresses) {
    if (address.device != from.device_name() || address.port != from.number) continue;
    if (!only || only->value == address.ip) ends.push_back({address.ip});
  }
  return ends;
}

inline void check_gid_index(std::span<const port> ports, std::uint64_t index) {
  const auto has_it = [&](const port& p) { return p.gid_at(static_cast<std::uint32_t>(index)); };
  if (std::ranges::any_of(ports, [&](const port& p) { return has_it(p).has_value(); })) return;
  std::vector<std::string> choices;
  for (const gid_entry& entry : ports.front().gids()) {
    choices.push_back(fmt::format("{} ({})", entry.index, to_text(entry.value)));
  }
  refuse(fmt::format("-x {} is an empty GID entry on {}", index, ports.front().label()),
         fmt::format("leave -x out, or use {}", fmt::join(choices, " or ")));
}

inline port_offer offer_port(const port& from, const options& given) {
  const auto reads = [&](int limit) {
    return static_cast<std::uint8_t>(std::clamp(limit, 0, 255));
  };
  port_offer offer;
  offer.identity = from.identity();
  offer.lid = from.link.lid;
  offer.needs_gid =
      from.ethernet() || given.gid_index || (from.link.flags & IBV_QPF_GRH_REQUIRED) != 0;
  offer.mtu = std::min(bytes_of(from.link.active_mtu),
                       static_cast<std::uint32_t>(given.mtu.value_or(4096)));
  offer.max_message = from.link.max_msg_sz;
  offer.initiator_reads = reads(from.limits.max_qp_init_rd_atom);
  offer.responder_reads = reads(from.limits.max_qp_rd_atom);
  if (given.outstanding_reads) {
    const auto asked = static_cast<std::uint8_t>(*given.outstanding_reads);
    offer.initiator_reads = std::min(offer.initiator_reads, asked);
    offer.responder_reads = std::min(offer.responder_reads, asked);
  }
  offer.atomics = from.limits.atomic_cap != IBV_ATOMIC_NONE;
  return offer;
}

inline message::offer make_offer(std::span<const port> ports, variant_id variant,
                                 const options& given,
                                 const std::optional<ip_address>& control_address) {
  // Asking rdma_cm costs time, so it is asked only if the answer can matter.
  const bool ask = ports.size() > 1 || connects_by_rdma_cm(variant, ports.front().identity());
  const std::vector<rdma_address> addresses = ask ? rdma_addresses() : std::vector<rdma_address>{};
  const auto is_control = [&](const path_end& end) { return end.address == control_address; };

  message::offer offer;
  offer.page_bytes = static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE));
  offer.cache_line_bytes =
      static_cast<std::uint32_t>(std::max(::sysconf(_SC_LEVEL1_DCACHE_LINESIZE), 64L));
  for (const port& from : ports.first(std::min(ports.size(), max_offered_ports))) {
    port_offer& next = offer.ports.emplace_back(offer_port(from, given));
    const std::vector<path_end> ips = ip_ends(from, given, addresses);
    next.ends = connects_by_rdma_cm(variant, next.identity) ? ips : gid_ends(from, given);
    for (path_end& end : next.ends) end.on_route = is_control(end);
    next.on_route =
        std::ranges::any_of(ips, is_control) || std::ranges::any_of(next.ends, is_control);
    std::ranges::sort(next.ends, {}, [](const path_end& end) {
      return std::tuple(!end.on_route, end.gid_index, end.address);
    });
    next.ends.resize(std::min(next.ends.size(), max_offered_ends));
  }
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

/// One side of a path.
struct path_side {
  std::size_t port_index = 0;
  port_offer port;
  path_end end;
};

struct path {
  path_side client;
  path_side server;
  std::uint32_t page_bytes = 0;
  std::uint32_t cache_line_bytes = 0;

  [[nodiscard]] const path_side& of(role side) const {
    return side == role::client ? client : server;
  }
};

/// Higher is better: addresses known to reach each other, then routable ones, then near ones.
inline auto merit(const path_end& a, const path_end& b) {
  const bool routable = !is_link_local(a.address) && !is_link_local(b.address);
  const auto shared_prefix = std::ranges::mismatch(a.address, b.address).in1 - a.address.begin();
  return std::tuple(int{a.on_route} + int{b.on_route}, routable, is_ipv4(a.address),
                    a.gid_type == IBV_GID_TYPE_ROCE_V2, shared_prefix);
}

/// The best pair of addresses with one family and one RoCE version, if these ports have any.
inline std::optional<std::pair<path_end, path_end>> pair_ends(const port_offer& client,
                                                              const port_offer& server) {
  std::optional<std::pair<path_end, path_end>> best;
  if (client.identity.network() != server.identity.network()) return best;
  for (const path_end& a : client.ends) {
    for (const path_end& b : server.ends) {
      if (is_ipv4(a.address) != is_ipv4(b.address) || a.gid_type != b.gid_type) continue;
      if (!best || merit(a, b) > merit(best->first, best->second)) best = {a, b};
    }
  }
  return best;
}

/// Every pair of ports that could talk, those that own the route first. Never empty.
inline std::vector<path> rank_paths(const message::offer& client, const message::offer& server) {
  std::vector<path> paths;
  for (std::size_t c = 0; c < client.ports.size(); ++c) {
    for (std::size_t s = 0; s < server.ports.size(); ++s) {
      if (const auto ends = pair_ends(client.ports[c], server.ports[s])) {
        paths.push_back({{c, client.ports[c], ends->first},
                         {s, server.ports[s], ends->second},
                         std::max(client.page_bytes, server.page_bytes),
                         std::max(client.cache_line_bytes, server.cache_line_bytes)});
      }
    }
  }
  if (paths.empty()) {
    fail(fmt::format(
             "the two ends have no network in common: the client has {}, and the server has {}",
             describe(client), describe(server)),
         "both need the same link type, address family and RoCE version (see -d and -x), and "
         "rdma_cm needs an IP address on the RDMA interface");
  }
  std::ranges::sort(paths, {}, [](const path& p) {
    return std::tuple(int{!p.client.port.on_route} + int{!p.server.port.on_route},
                      p.client.port_index, p.server.port_index);
  });
  return paths;
}

}  // namespace verbench::detail
