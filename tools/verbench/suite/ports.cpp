#include "suite/ports.hpp"

#include <ifaddrs.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/verbs/port.hpp>
#include <verbench/verbs/rdma_cm.hpp>

namespace verbench::tools::suite {
namespace {

struct interface_address {
  std::string interface;
  ip_address ip;
  ip_address subnet;
};

std::vector<interface_address> interface_addresses() {
  ifaddrs* found = nullptr;
  if (::getifaddrs(&found) != 0) return {};  // A sandbox may forbid netlink.
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(found, ::freeifaddrs);
  std::vector<interface_address> all;
  for (const ifaddrs* entry = found; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_netmask == nullptr) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    const std::string alias = entry->ifa_name;  // Such as "eth0:1".
    interface_address next{alias.substr(0, alias.find(':')),
                           detail::socket_address(*entry->ifa_addr).ip(),
                           detail::socket_address(*entry->ifa_netmask).ip()};
    std::ranges::transform(next.ip, next.subnet, next.subnet.begin(), std::bit_and<std::uint8_t>{});
    all.push_back(std::move(next));
  }
  return all;
}

/// An IPoIB hardware address ends with its port's GUID, as GID 0 does. A partition's `iflink` is
/// its parent's index.
std::string ipoib_interface_of(const gid& first_gid) {
  const std::string guid = fmt::format("{:02x}", fmt::join(std::span(first_gid).last(8), ":"));
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/net", absent)) {
    if (detail::read_sysfs(entry.path(), "address").value_or("").ends_with(guid) &&
        detail::read_sysfs(entry.path(), "iflink") == detail::read_sysfs(entry.path(), "ifindex"))
      return entry.path().filename();
  }
  return {};
}

/// Those on which rdma_cm reaches the port, such as VLANs, and then the port's own.
std::vector<std::string> interfaces_of(const detail::port& port, const gid& first_gid,
                                       std::span<const interface_address> addresses,
                                       std::span<const detail::rdma_address> reachable) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  };
  for (const detail::rdma_address& own : reachable) {
    if (own.device != port.device_name() || own.port != port.number) continue;
    const auto holder = std::ranges::find(addresses, own.ip, &interface_address::ip);
    if (holder != addresses.end()) add(holder->interface);
  }
  const std::string own = port.ethernet() ? port.interface() : ipoib_interface_of(first_gid);
  if (!own.empty() || names.empty()) add(own);
  return names;
}

void add_address(const interface_address& address, port_facts& port) {
  const std::string text = detail::to_text(address.ip);
  const bool is_routable = !detail::is_link_local(address.ip);
  std::string& first = detail::is_ipv4(address.ip) ? port.ipv4 : port.ipv6;
  if (first.empty() || (is_routable && detail::is_link_local(*detail::parse_ip(first))))
    first = text;
  port.addresses.push_back(text);
  if (is_routable) port.subnets.push_back(detail::to_text(address.subnet));
}

/// As sysfs writes a GID.
std::string gid_text(const gid& value) {
  std::string text;
  for (std::size_t i = 0; i < value.size(); i += 2)
    text += fmt::format("{}{:02x}{:02x}", i == 0 ? "" : ":", value[i], value[i + 1]);
  return text;
}

std::string node_guids_here() {
  std::vector<std::string> devices = detail::devices_of_kernel();
  std::ranges::sort(devices);
  std::vector<std::string> guids;
  for (const std::string& device : devices) {
    if (const auto guid = detail::read_sysfs("/sys/class/infiniband/" + device, "node_guid"))
      guids.push_back(*guid);
  }
  return fmt::format("{}", fmt::join(guids, " "));
}

std::string preferred_ip(const port_facts& port) {
  const std::optional<ip_address> ipv6 = detail::parse_ip(port.ipv6);
  return port.ipv4.empty() && ipv6 && !detail::is_link_local(*ipv6) ? port.ipv6 : port.ipv4;
}

std::optional<detail::port_speed> speed_if_active(const port_facts& port) {
  return port.active ? std::optional(detail::speed_of(port.identity)) : std::nullopt;
}

std::vector<std::string> addresses_named(const std::string& name) {
  std::vector<std::string> found;
  try {
    for (const detail::socket_address& each : detail::resolve_host(name, 0))
      found.push_back(detail::to_text(each.ip()));
  } catch (const error&) {
    return {};  // Only the remote shell may know the name.
  }
  return found;
}

bool have_common_item(const std::vector<std::string>& one, const std::vector<std::string>& other) {
  return std::ranges::find_first_of(one, other) != one.end();
}

}  // namespace

std::span<const port_placeholder> port_placeholders() {
  using port = const port_facts&;
  static constexpr auto all = std::to_array<port_placeholder>({
      {"hostname", "host name", [](port p) { return p.identity.name; }},
      {"device", "device", [](port p) { return p.identity.device; }},
      {"device_port", "number", [](port p) { return std::to_string(p.identity.device_port); }},
      {"driver", "known kernel driver", [](port p) { return p.identity.driver; }},
      {"network", "network", [](port p) { return std::string(p.identity.network()); }},
      {"gid", "GID", [](port p) { return p.gid; }},
      {"node_guids", "node GUID in sysfs", [](port p) { return p.node_guids; }},
      {"interface", "network interface", [](port p) { return p.interface; }},
      {"ip", "IP address", preferred_ip},
      {"ipv4", "IPv4 address", [](port p) { return p.ipv4; }},
      {"ipv6", "IPv6 address", [](port p) { return p.ipv6; }},
  });
  return all;
}

std::vector<port_facts> ports_here(const std::string& device, std::optional<std::uint32_t> number) {
  detail::likeliest_port(device, number);  // Throws if none matches.
  const std::vector<interface_address> addresses = interface_addresses();
  const std::vector<detail::rdma_address> reachable = detail::rdma_addresses();
  const std::string node_guids = node_guids_here();
  std::vector<port_facts> found;
  for (const detail::port& port : detail::open_ports(device)) {
    if (number.value_or(port.number) != port.number) continue;
    const std::optional<detail::gid_entry> first = port.gid_at(0);
    port_facts bare{port.identity(), port.active(), first ? gid_text(first->value) : ""};
    bare.node_guids = node_guids;
    for (const std::string& name :
         interfaces_of(port, first.value_or(detail::gid_entry{}).value, addresses, reachable)) {
      found.emplace_back(bare).interface = name;
      for (const interface_address& address : addresses) {
        if (address.interface == name) add_address(address, found.back());
      }
    }
  }
  return found;
}

const port_facts& likeliest_of(std::span<const port_facts> ports) {
  return *std::ranges::max_element(ports, {}, speed_if_active);
}

std::pair<port_facts, port_facts> likeliest_pair(std::span<const port_facts> client,
                                                 std::span<const port_facts> server,
                                                 const std::string& server_name) {
  const std::vector<std::string> named = addresses_named(server_name);
  using port_pair = std::pair<const port_facts*, const port_facts*>;
  // The state comes after the addresses, so that a link that is down fails its rows, instead of
  // another link passing in its place.
  const auto rank = [&](const port_pair& pair) {
    const auto [near, far] = pair;
    return std::tuple(near->identity.network() == far->identity.network(),
                      have_common_item(far->addresses, named),
                      have_common_item(near->subnets, far->subnets),
                      std::min(speed_if_active(*near), speed_if_active(*far)),
                      near->active || far->active, near->identity.device == far->identity.device);
  };
  std::vector<port_pair> pairs;
  for (const port_facts& near : client) {
    for (const port_facts& far : server) pairs.emplace_back(&near, &far);
  }
  const port_pair best = *std::ranges::max_element(pairs, {}, rank);
  return {*best.first, *best.second};
}

std::optional<std::string> ip_address_of(const host& local) {
  for (const detail::rdma_address& own : detail::rdma_addresses()) {
    if (own.device == local.device && own.port == local.device_port &&
        !detail::is_link_local(own.ip))
      return detail::to_text(own.ip);
  }
  return std::nullopt;
}

}  // namespace verbench::tools::suite
