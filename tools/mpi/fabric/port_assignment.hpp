#pragma once
// Decides which ports are a host's rails, and gives each rank one. It sees the ports of all hosts,
// since one host alone cannot tell that it lacks a NIC.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "mpi/fabric/findings.hpp"

namespace verbench::tools::mpi::fabric {

struct port_info {
  std::string device;
  std::uint32_t number = 0;
  std::string pci_address{};
  std::string network{};    ///< As `host::network` names it.
  std::uint64_t model = 0;  ///< The vendor's and the part's ID.
  double gbps = 0;          ///< The rate of one QP, so that a bond that lost a member is not slow.
  double pcie_gbps = 0;
  std::string down_state{};  ///< Such as "DOWN" or "INIT". Empty if the port is active.
  bool lacks_ip = false;     ///< The test connects through rdma_cm, which needs an IP address.
  bool is_missing = false;

  [[nodiscard]] bool is_usable() const { return down_state.empty() && !lacks_ip && !is_missing; }
  static void fields(auto& m, auto visit) {
    visit(m.device, m.number, m.pci_address, m.network, m.model, m.gbps, m.pcie_gbps, m.down_state,
          m.lacks_ip, m.is_missing);
  }
};

/// The ports that one rank sees, and that the command line allows.
struct port_list {
  std::vector<port_info> ports;
  std::string problem{};  ///< Why it has no usable port.

  static void fields(auto& m, auto visit) { visit(m.ports, m.problem); }
};

struct assignment {
  std::string device;
  std::uint32_t number = 0;
  std::uint32_t rail = 0;
  std::string problem{};  ///< Why the rank is left out.

  static void fields(auto& m, auto visit) { visit(m.device, m.number, m.rail, m.problem); }
};

struct port_plan {
  std::vector<assignment> ranks;
  std::vector<outlier> bad_ports;
  std::vector<std::string> notices;
};

struct port_rules {
  bool are_listed = false;  ///< -d names the rails, in order. So none is left out for being slow.
  /// All ports of a host must have the same number of ranks, and so at least one.
  bool needs_equal_shares = false;
};

/// `hosts` and `lists` have an item for each rank.
port_plan assign_ports(std::span<const std::string> hosts, std::span<const port_list> lists,
                       port_rules rules);

}  // namespace verbench::tools::mpi::fabric
