#pragma once
// Everything that can be learned of a port without a peer.

#include <dlfcn.h>
#include <sys/resource.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/setup/vendor_limits.hpp>
#include <verbench/variant/rule.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/queue_pair.hpp>
#include <verbench/verbs/rdma_cm.hpp>
#include <verbench/verbs/srq.hpp>

#include "host/warning.hpp"

namespace verbench::tools {

struct usable_gid {
  std::uint32_t index;
  std::string address;
  std::string type;
  std::string interface;  ///< Empty on InfiniBand, and if it is in another network namespace.
};

struct supported_test {
  std::string program;
  std::vector<std::string> connections;  ///< Empty if the device cannot run it.
};

struct port_info {
  detail::port device;
  host identity;
  std::vector<usable_gid> gids;
  std::vector<std::string> ip_addresses;  ///< The addresses that rdma_cm resolves to this port.
  detail::link_rate rate;
  std::optional<detail::pcie_link> pcie;      ///< The slowest link up to the root.
  std::optional<detail::pcie_link> max_pcie;  ///< What the card itself could do.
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

/// The file of the provider that drives the device. Its name usually has its version.
inline std::string provider_file(const detail::port& device) {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(device.context->ops.poll_cq), &library) == 0) return {};
  std::error_code absent;
  return std::filesystem::canonical(library.dli_fname, absent);
}

inline std::string type_of(const detail::port& device, const detail::gid_entry& entry) {
  if (device.is_efa()) return "EFA";
  if (entry.type == IBV_GID_TYPE_IB) return device.iwarp() ? "iWARP" : "InfiniBand";
  return entry.type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "RoCE v1";
}

/// Whether a device that has the variant's connection type can also run its verb.
inline bool can_run(const detail::port& device, variant_id variant) {
  if (!is_legal(variant) || detail::vendor_lack(device, variant)) return false;
  if (is_atomic(variant.verb) && device.limits.atomic_cap == IBV_ATOMIC_NONE) return false;
  return !is_read_or_atomic(variant.verb) || !variant.transport().like_rc() ||
         device.limits.max_qp_init_rd_atom != 0;
}

/// Finds, by creating QPs, the capabilities that no query reports.
inline void probe(port_info& found) {
  ibv_context* const context = found.device.context.get();
  const detail::qp_trial trial(context);
  std::vector<connection_kind> connections;
  for (const transport_traits& type : transports) {
    if (type.ethernet_frames || (found.identity.iwarp && !type.on_iwarp)) continue;
    const bool has_type = type.kind == connection_kind::xrc
                              ? detail::try_open_xrc_domain(context) != nullptr
                              : trial.has(type.kind);
    if (has_type) connections.push_back(type.kind);
  }
  detail::qp_init usual =
      trial.smallest(found.identity.efa ? connection_kind::srd : connection_kind::rc);
  found.inline_bytes = probe_limit(usual, &detail::qp_init::inline_size, 4096);
  usual.extended_operations = IBV_QP_EX_WITH_SEND;
  found.extended_posting = try_create_qp(usual) != nullptr;

  for (const verb_kind verb :
       {verb_kind::send, verb_kind::write, verb_kind::read, verb_kind::fetch_add}) {
    supported_test& next = found.tests.emplace_back();
    next.program = fmt::format("ib_{}_{{lat,bw}}", is_atomic(verb) ? "atomic" : name(verb));
    for (const connection_kind kind : connections) {
      if (can_run(found.device, {test_kind::latency, verb, kind}))
        next.connections.emplace_back(name(kind));
    }
  }
  found.tests.push_back({"raw_ethernet_{lat,bw}", {}});
  if (found.device.ethernet() && trial.has(connection_kind::raw))
    found.tests.back().connections.emplace_back(name(connection_kind::raw));
}

inline void add_warnings(port_info& found) {
  const auto warn = [&](std::string problem, std::string remedy) {
    found.warnings.push_back({std::move(problem), std::move(remedy)});
  };
  const detail::port& device = found.device;
  if (device.link.state == IBV_PORT_INIT)
    return warn("the link is up, but no subnet manager has configured it",
                "run opensm, or enable the switch's");
  if (!device.active())
    return warn("the port is down",
                "check the cable and the switch port, and bring its interface up");
  if (found.ip_addresses.empty() && !found.identity.efa) {
    warn(device.ethernet() ? "rdma_cm knows no IP address on this port"
                           : "rdma_cm knows no IP address on this port, so -R cannot use it",
         device.ethernet() ? "give its interface an address, and load rdma_ucm"
                           : "configure IPoIB, and load rdma_ucm");
  }
  if (!device.iwarp() && device.link.active_mtu < device.link.max_mtu && device.ethernet()) {
    warn(fmt::format("the MTU is {}, and the device can use {}",
                     detail::bytes_of(device.link.active_mtu),
                     detail::bytes_of(device.link.max_mtu)),
         "for more bandwidth raise the Ethernet MTU to 4200 or more, on both hosts and every "
         "switch");
  }
  if (found.pcie && found.max_pcie && found.pcie->gbps() < found.max_pcie->gbps()) {
    const std::string& bridge = found.pcie->bridge;
    warn(fmt::format("the PCIe link{} runs below the card's {:g} GT/s x{}",
                     bridge.empty() ? "" : " of bridge " + bridge, found.max_pcie->transfers_g,
                     found.max_pcie->lanes),
         bridge.empty() ? "reseat the card, or move it to a faster slot"
                        : "compare LnkSta with LnkCap in lspci -vv -s " + bridge +
                              ", or move the card to a faster slot");
  }
  if (found.pcie && found.pcie->gbps() < found.identity.line_rate_gbps) {
    warn(fmt::format("PCIe carries {:.0f} Gb/s, less than the port's {:g}", found.pcie->gbps(),
                     found.identity.line_rate_gbps),
         "expect no more than that, or use a faster slot");
  }
}

inline port_info query_port(const detail::port& device,
                            const std::vector<detail::rdma_address>& addresses) {
  port_info found;
  found.device = device;
  found.identity = device.identity();
  found.rate = device.rate();
  const detail::net_interfaces interfaces;
  for (const detail::gid_entry& entry : device.gids()) {
    found.gids.push_back({entry.index, detail::to_text(entry.value), type_of(device, entry),
                          interfaces.owner_of(entry.value, entry.interface_index)});
  }
  for (const detail::rdma_address& address : addresses) {
    if (address.device == found.identity.device && address.port == device.number)
      found.ip_addresses.push_back(detail::to_text(address.ip));
  }
  found.pcie = detail::slowest_pcie_link(device.pci_folder());
  found.max_pcie = detail::read_pcie_link(device.pci_folder(), "max");
  try {
    probe(found);
  } catch (const error& problem) {
    found.warnings.push_back({problem.cause(), "raise the memlock limit, and see dmesg"});
  }
  add_warnings(found);
  return found;
}

inline host_info query_host(const std::vector<detail::port>& ports) {
  const std::vector<detail::rdma_address> addresses = detail::rdma_addresses();
  host_info found;
  for (const detail::port& device : ports) found.ports.push_back(query_port(device, addresses));

  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur != RLIM_INFINITY) found.memlock_bytes = limit.rlim_cur;
  if (limit.rlim_cur < (32U << 20)) {
    found.warnings.push_back(
        {"without CAP_IPC_LOCK, the memlock limit is too low for -a, which registers up to 24 MiB",
         "raise it with ulimit -l, limits.conf or LimitMEMLOCK="});
  }
  return found;
}

}  // namespace verbench::tools
