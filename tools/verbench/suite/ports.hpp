#pragma once
// The port at each end of the link, and the placeholders that describe it.

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <verbench/measure/result.hpp>

namespace verbench::tools::suite {

/// The values of {host} and the other placeholders.
using placeholders = std::map<std::string, std::string>;

/// An RDMA port, with one of its network interfaces. Text that does not exist is empty.
struct port_facts {
  host identity;
  bool active = false;
  std::string gid{};
  std::string interface{};
  std::string ipv4{};
  std::string ipv6{};  ///< Link-local only if there is no other.
  std::vector<std::string> addresses{};
  std::vector<std::string> subnets{};  ///< Without link-local ones, which any two hosts share.
  std::string node_guids{};  ///< Of every RDMA device of the host, with spaces between them.

  static void fields(auto& m, auto visit) {
    visit(m.identity, m.active, m.gid, m.interface, m.ipv4, m.ipv6, m.addresses, m.subnets,
          m.node_guids);
  }
};

struct port_placeholder {
  std::string_view name;
  std::string_view meaning;  ///< As in "its port has no IPv6 address".
  std::string (*value)(const port_facts&);
};

std::span<const port_placeholder> port_placeholders();

/// This host's ports that -d and -i allow, in any state, once for each interface. Never empty.
std::vector<port_facts> ports_here(const std::string& device, std::optional<std::uint32_t> number);

/// The fastest active port, or else the first.
const port_facts& likeliest_of(std::span<const port_facts> ports);

/// The client's and the server's port that most likely reach each other. `server_name` is the host
/// as the user gave it.
std::pair<port_facts, port_facts> likeliest_pair(std::span<const port_facts> client,
                                                 std::span<const port_facts> server,
                                                 const std::string& server_name);

/// An address at which rdma_cm reaches the port, other than a link-local one.
std::optional<std::string> ip_address_of(const host& local);

}  // namespace verbench::tools::suite
