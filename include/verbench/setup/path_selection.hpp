#pragma once
// Chooses each side's port and address. Each side sends an offer of what it has, and both then make
// the same choice from the same two offers.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/control/features.hpp>
#include <verbench/control/messages.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

inline bool connects_by_rdma_cm(variant_id variant, const host& end) {
  return variant.rdma_cm || end.iwarp;
}

inline std::string label(const host& end) { return label(end.device, end.device_port); }

inline std::string describe(const path_end& end) {
  if (end.gid_type == IBV_GID_TYPE_IB) return to_text(end.address);
  return fmt::format("`gid_index` {}: {}, RoCE v{}", end.gid_index, to_text(end.address),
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
  path_side& of(role side) { return side == role::client ? client : server; }
  [[nodiscard]] bool can_be_first() const {
    return !client.port.second_only && !server.port.second_only;
  }

  /// How many of its two ports carry the control connection.
  [[nodiscard]] int ends_on_route() const {
    return int{client.port.on_route} + int{server.port.on_route};
  }

  [[nodiscard]] port_speed speed() const {
    return std::min(speed_of(client.port.identity), speed_of(server.port.identity));
  }

  /// The hosts of a cluster are cabled alike. 2 if the ports have the same name, 1 if they have the
  /// same place in their offers, and otherwise 0.
  [[nodiscard]] int likeness() const {
    const host& a = client.port.identity;
    const host& b = server.port.identity;
    if (a.device == b.device && a.device_port == b.device_port) return 2;
    return client.port_index == server.port_index ? 1 : 0;
  }
};

/// No more paths than this are probed.
inline constexpr std::size_t max_probed_paths = 64;

/// Higher is better. It prefers, in order: the control connection's addresses, routable ones, IPv4,
/// RoCE v2, and a longer common prefix.
inline auto preference(const path_end& a, const path_end& b) {
  const bool routable = !is_link_local(a.address) && !is_link_local(b.address);
  const auto shared_prefix = std::ranges::mismatch(a.address, b.address).in1 - a.address.begin();
  return std::tuple(int{a.on_route} + int{b.on_route}, routable, is_ipv4(a.address),
                    a.gid_type == IBV_GID_TYPE_ROCE_V2, shared_prefix);
}

/// The best pair of addresses that share an IP family and a RoCE version, if there is one.
inline std::optional<std::pair<path_end, path_end>> pair_ends(const port_offer& client,
                                                              const port_offer& server) {
  std::optional<std::pair<path_end, path_end>> best;
  // Not `network()`, because the first release takes EFA for InfiniBand.
  const auto link_of = [](const host& end) {
    return std::pair(end.iwarp, end.iwarp || end.ethernet);
  };
  if (link_of(client.identity) != link_of(server.identity)) return best;
  for (const path_end& a : client.ends) {
    for (const path_end& b : server.ends) {
      if (is_ipv4(a.address) != is_ipv4(b.address) || a.gid_type != b.gid_type) continue;
      if (!best || preference(a, b) > preference(best->first, best->second)) best = {a, b};
    }
  }
  return best;
}

/// The highest merit first, and then in the order of the offers.
void sort_paths(std::vector<path>& paths, const auto& merit_of) {
  std::ranges::sort(paths, [&](const path& a, const path& b) {
    if (merit_of(a) != merit_of(b)) return merit_of(a) > merit_of(b);
    return std::pair(a.client.port_index, a.server.port_index) <
           std::pair(b.client.port_index, b.server.port_index);
  });
}

/// Many fast ports that cannot reach each other must not use up all the probes. So this moves
/// pairs of unlike ports to the end, as far as is needed for every other pair to be probed.
inline void make_room_for_likely_paths(std::vector<path>& paths) {
  const auto is_likely = [](const path& p) { return p.likeness() != 0 || p.ends_on_route() == 2; };
  auto spare = std::ptrdiff_t{max_probed_paths} - std::ranges::count_if(paths, is_likely);
  std::vector<path> probed;
  std::vector<path> rest;
  for (path& each : paths)
    (is_likely(each) || spare-- > 0 ? probed : rest).push_back(std::move(each));
  paths = std::move(probed);
  paths.insert(paths.end(), rest.begin(), rest.end());
}

/// A host name often resolves to a slow management NIC, so speed comes before the route. But an
/// address that rdma_cm connected to names an RDMA port on purpose.
inline void sort_fastest_first(std::vector<path>& paths, bool control_by_rdma_cm) {
  sort_paths(paths, [&](const path& p) {
    return std::tuple(control_by_rdma_cm ? p.ends_on_route() : 0, p.speed(), p.ends_on_route(),
                      p.likeness());
  });
  make_room_for_likely_paths(paths);
}

/// Every pair of ports that could communicate, the best first. Throws if there is none. Both sides
/// must arrive at the same order, so a change to it needs a new feature.
inline std::vector<path> rank_paths(const message::offer& client, const message::offer& server,
                                    bool control_by_rdma_cm = false) {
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
    throw_failure(
        fmt::format(
            "the two ends have no network in common: the client has {}, and the server has {}",
            describe(client), describe(server)),
        "both need the same link type, address family and RoCE version (see `device` and "
        "`gid_index`), and rdma_cm needs an IP address on the RDMA interface");
  }
  const auto ranks_by_speed = [](const message::offer& side) {
    return std::ranges::find(side.features, feature::fastest_path) != side.features.end();
  };
  if (ranks_by_speed(client) && ranks_by_speed(server)) {
    sort_fastest_first(paths, control_by_rdma_cm);
  } else {
    sort_paths(paths, [](const path& p) { return p.ends_on_route(); });
  }
  return paths;
}

/// The best path between the other ports of the same two devices. Null if there is none.
inline const path* second_path(std::span<const path> paths, const path& first) {
  const auto is_sibling = [](const path_side& a, const path_side& b) {
    return a.port.identity.device == b.port.identity.device && a.port_index != b.port_index;
  };
  const auto found = std::ranges::find_if(paths, [&](const path& other) {
    return is_sibling(first.client, other.client) && is_sibling(first.server, other.server);
  });
  return found == paths.end() ? nullptr : &*found;
}

}  // namespace verbench::detail
