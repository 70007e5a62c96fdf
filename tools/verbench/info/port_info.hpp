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

struct runnable_test {
  std::string program;
  std::vector<std::string> connections;  ///< Empty if the device cannot run it.
};

struct warning {
  std::string problem;
  std::string remedy;
};

struct port_survey {
  detail::port device;
  host identity;
  std::vector<usable_gid> gids;
  std::vector<std::string> ip_addresses;  ///< Those that rdma_cm takes to this port.
  std::optional<detail::pcie_link> pcie;
  std::optional<detail::pcie_link> best_pcie;
  std::uint32_t inline_bytes = 0;
  bool extended_posting = false;
  std::vector<runnable_test> tests;
  std::vector<warning> warnings;
};

struct host_survey {
  std::optional<std::uint64_t> memlock_bytes;  ///< Empty if unlimited.
  std::vector<warning> warnings;
  std::vector<port_survey> ports;
};

/// Of the named device, or of all. Throws `error` if there is none.
host_survey survey(const std::string& device_name);

}  // namespace verbench::tools
