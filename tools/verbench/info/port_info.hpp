#pragma once
// Everything that can be learned of a port without a peer.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <verbench/verbs/port.hpp>

namespace verbench::tools {

struct usable_gid {
  std::uint32_t index;
  std::string address;
  std::string type;
  std::string interface;  ///< Empty on InfiniBand.
};

struct supported_test {
  std::string program;
  std::vector<std::string> connections;  ///< Empty if the device cannot run it.
};

struct warning {
  std::string problem;
  std::string remedy;
};

struct port_info {
  detail::port device;
  host identity;
  std::vector<usable_gid> gids;
  std::vector<std::string> ip_addresses;  ///< The addresses that rdma_cm resolves to this port.
  std::optional<detail::pcie_link> pcie;
  std::optional<detail::pcie_link> max_pcie;
  std::uint32_t inline_bytes = 0;
  bool extended_posting = false;
  std::vector<supported_test> tests;
  std::vector<warning> warnings;
};

struct host_info {
  std::optional<std::uint64_t> memlock_bytes;  ///< Empty if unlimited.
  std::vector<warning> warnings;
  std::vector<port_info> ports;
};

/// Describes the named device, or all devices if the name is empty. Throws `error` if there is
/// none.
host_info query_host(const std::string& device_name);

}  // namespace verbench::tools
