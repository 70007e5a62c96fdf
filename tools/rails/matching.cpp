#include "rails/matching.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <verbench/verbs/address.hpp>

namespace verbench::tools {
namespace {

/// The leading bytes that the closest two addresses share. Netmasks are not used, since a routed
/// rail has another subnet on each leaf. Bits are not, since they would tell neighbouring addresses
/// of one subnet apart.
std::ptrdiff_t shared_prefix_bytes(const listed_port& one, const listed_port& other) {
  if (one.identity().network() != other.identity().network()) return 0;
  // The rest is a GUID on InfiniBand, and often made from a MAC address in IPv6.
  constexpr std::ptrdiff_t subnet_prefix_bytes = 8;
  std::ptrdiff_t most = 0;
  for (const detail::path_end& a : one.offer.ends) {
    for (const detail::path_end& b : other.offer.ends) {
      std::ptrdiff_t shared = std::ranges::mismatch(a.address, b.address).in1 - a.address.begin();
      const bool is_ip = one.identity().ethernet || is_ipv4(a.address);
      if (!is_ipv4(a.address)) shared = std::min(shared, subnet_prefix_bytes);
      const bool only_family = is_ipv4(a.address) && shared <= std::ssize(detail::ipv4_prefix);
      if (!only_family && !(is_ip && detail::is_link_local(a.address)))
        most = std::max(most, shared);
    }
  }
  return most;
}

/// The one port of `others` that shares a longer prefix with `port` than any other does.
std::optional<std::size_t> closest_to(const listed_port& port,
                                      std::span<const listed_port> others) {
  std::vector<std::ptrdiff_t> shared;
  shared.reserve(others.size());
  for (const listed_port& each : others) shared.push_back(shared_prefix_bytes(port, each));
  const auto best = std::ranges::max_element(shared);
  if (best == shared.end() || *best == 0 || std::ranges::count(shared, *best) > 1)
    return std::nullopt;
  return static_cast<std::size_t>(best - shared.begin());
}

/// Ports on no PCI bus go by their names, with mlx5_2 before mlx5_10.
void sort_by_pci_address(std::vector<std::size_t>& chosen, std::span<const listed_port> ports) {
  std::ranges::sort(chosen, {}, [&](std::size_t index) {
    const host& end = ports[index].identity();
    return std::tuple(end.pci_address, end.device.size(), end.device, end.device_port);
  });
}

}  // namespace

rail_matching::rail_matching(std::span<const listed_port> client,
                             std::span<const listed_port> server)
    : client_(client), server_(server), partners_(client.size()), certain_(client.size()) {
  match_by_subnet();
  match_by_pci_address();
  for (const listed_port& each : client_)
    match_in_order([&](const host& end) { return end.network() == each.identity().network(); });
  // Only one of the hosts may have NICs for storage, which are slower.
  for (const listed_port& each : client_) {
    match_in_order([&](const host& end) {
      return end.network() == each.identity().network() &&
             end.line_rate_gbps == each.identity().line_rate_gbps;
    });
  }
  match_by_name();
}

std::optional<std::size_t> rail_matching::partner_of_client(std::size_t client) const {
  return partners_[client];
}

std::optional<std::size_t> rail_matching::partner_of_server(std::size_t server) const {
  const auto found = std::ranges::find(partners_, std::optional(server));
  if (found == partners_.end()) return std::nullopt;
  return static_cast<std::size_t>(found - partners_.begin());
}

void rail_matching::force(std::size_t client, std::size_t server) {
  if (const auto former = partner_of_server(server)) partners_[*former].reset();
  partners_[client] = server;
  certain_[client] = true;
}

bool rail_matching::can_match(std::size_t client, std::size_t server) const {
  return !partners_[client] && !partner_of_server(server) &&
         client_[client].identity().network() == server_[server].identity().network();
}

void rail_matching::match_by_subnet() {
  for (std::size_t c = 0; c < client_.size(); ++c) {
    const std::optional<std::size_t> s = closest_to(client_[c], server_);
    if (s && closest_to(server_[*s], client_) == c) force(c, *s);
  }
}

/// On hosts that are built alike, an address stays the same even if a NIC before it has vanished,
/// which shifts both the names and the order. On others, a few addresses can agree by chance.
void rail_matching::match_by_pci_address() {
  std::vector<std::pair<std::size_t, std::size_t>> alike;
  for (std::size_t c = 0; c < client_.size(); ++c) {
    for (std::size_t s = 0; s < server_.size(); ++s) {
      const host& a = client_[c].identity();
      const host& b = server_[s].identity();
      if (!a.pci_address.empty() && a.pci_address == b.pci_address &&
          a.device_port == b.device_port)
        alike.emplace_back(c, s);
    }
  }
  if (2 * alike.size() <= std::min(client_.size(), server_.size())) return;
  for (const auto& [c, s] : alike) {
    if (can_match(c, s)) partners_[c] = s;
  }
}

void rail_matching::match_in_order(const port_test& is_wanted) {
  indices near;
  indices far;
  for (std::size_t c = 0; c < client_.size(); ++c) {
    if (!partners_[c] && is_wanted(client_[c].identity())) near.push_back(c);
  }
  for (std::size_t s = 0; s < server_.size(); ++s) {
    if (!partner_of_server(s) && is_wanted(server_[s].identity())) far.push_back(s);
  }
  if (near.size() != far.size()) return;
  sort_by_pci_address(near, client_);
  sort_by_pci_address(far, server_);
  for (std::size_t i = 0; i < near.size(); ++i) partners_[near[i]] = far[i];
}

void rail_matching::match_by_name() {
  for (std::size_t c = 0; c < client_.size(); ++c) {
    for (std::size_t s = 0; s < server_.size(); ++s) {
      const host& a = client_[c].identity();
      const host& b = server_[s].identity();
      if (can_match(c, s) && a.device == b.device && a.device_port == b.device_port)
        partners_[c] = s;
    }
  }
}

bool rail_matching::correct_by_probing(std::size_t client, const probe& reaches) {
  const std::optional<std::size_t> expected = partners_[client];
  if (certain_[client] || !client_[client].active() || (expected && !server_[*expected].active()))
    return false;
  for (std::size_t s = 0; s < server_.size(); ++s) {
    const std::optional<std::size_t> owner = partner_of_server(s);
    const bool is_settled = owner && (certain_[*owner] || !client_[*owner].active());
    if (s == expected || is_settled || !server_[s].active()) continue;
    // Asked only now, since with no other port to choose the run itself explains a failure better.
    if (expected && reaches(client, *expected)) return false;
    if ((owner && reaches(*owner, s)) || !reaches(client, s)) continue;
    if (owner) partners_[*owner] = expected;
    partners_[client] = s;
    return true;
  }
  return false;
}

}  // namespace verbench::tools
