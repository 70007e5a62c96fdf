#include "mpi/fabric/local_ports.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <optional>

#include <verbench/setup/port_offer.hpp>
#include <verbench/verbs/cpu_affinity.hpp>

namespace verbench::tools::mpi::fabric {
namespace {

port_info info_about(const detail::port& one) {
  const host self = one.identity();
  return {.device = self.device,
          .number = self.device_port,
          .pci_address = self.pci_address,
          .network = std::string(self.network()),
          .model = (std::uint64_t{self.vendor_id} << 32U) | self.part_id,
          .gbps = self.line_rate_gbps_for(1),
          .pcie_gbps = self.pcie_gbps,
          .down_state = one.active() ? "" : std::string(one.state())};
}

/// Adds the ports of one device, or of all if it has no name. Throws if none of them is active.
void add_ports(const arguments& args, const detail::port_name& name, std::vector<port_info>& into) {
  std::optional<std::uint32_t> number = name.number;
  if (!number) number = detail::narrow(args.benchmark.opts.device_port);
  const auto is_wanted = [&](const std::string& device, std::uint32_t port) {
    return number.value_or(port) == port && args.devices.allows(device, port) &&
           !args.is_unused(device, port);
  };
  std::vector<detail::port> ports;
  try {
    ports = detail::open_ports(name.device);
  } catch (const error&) {
    if (is_wanted(name.device, number.value_or(1)))
      into.push_back({.device = name.device, .number = number.value_or(1), .is_missing = true});
    throw;
  }
  const std::vector<detail::rdma_address> addresses = args.benchmark.variant.rdma_cm
                                                          ? detail::rdma_addresses()
                                                          : std::vector<detail::rdma_address>{};
  bool has_active_port = false;
  for (const detail::port& each : ports) {
    if (!is_wanted(each.device_name(), each.number)) continue;
    into.push_back(info_about(each));
    into.back().lacks_ip =
        args.benchmark.variant.rdma_cm && each.active() && detail::ip_ends(each, addresses).empty();
    has_active_port = has_active_port || each.active();
  }
  if (has_active_port) return;
  detail::active_ports(name.device, number);  // Its error lists the ports and their states.
  throw_failure("-d and --unused leave no active port");
}

}  // namespace

std::string local_host_name() {
  utsname system{};
  ::uname(&system);
  return to_printable(system.nodename);
}

port_list list_local_ports(const arguments& args) {
  port_list found;
  for (const detail::port_name& name :
       args.devices.excludes ? std::vector<detail::port_name>(1) : args.devices.names) {
    try {
      add_ports(args, name, found.ports);
    } catch (const error& problem) {
      if (found.problem.empty()) found.problem = problem.what();
    }
  }
  // If no port has an IP address, the run's own error explains that best.
  if (std::ranges::none_of(found.ports, &port_info::is_usable)) {
    for (port_info& each : found.ports) each.lacks_ip = false;
  }
  if (std::ranges::any_of(found.ports, &port_info::is_usable)) found.problem.clear();
  return found;
}

std::vector<std::string> unknown_unused_names(const arguments& args) {
  std::vector<std::string> unknown;
  if (args.unused.empty()) return unknown;
  std::vector<detail::port> ports;
  try {
    ports = detail::open_ports("");
  } catch (const error&) {
    return unknown;  // The rank is left out with this error.
  }
  for (const detail::port_name& name : args.unused) {
    const auto fits = [&](const detail::port& each) {
      return name.matches(each.device_name(), each.number);
    };
    if (std::ranges::none_of(ports, fits))
      unknown.push_back(name.device + (name.number ? ':' + std::to_string(*name.number) : ""));
  }
  return unknown;
}

member take_port(const assignment& given) {
  member self{.identity = {}, .cores = {}, .problem = given.problem};
  self.identity.name = local_host_name();
  self.identity.device = given.device;
  self.identity.device_port = given.number;
  if (given.device.empty()) return self;
  try {
    const detail::port own = detail::likeliest_port(given.device, given.number);
    self.identity = own.identity();
    self.cores = detail::cpu_affinity(own).cores();
  } catch (const error& problem) {
    if (self.problem.empty()) self.problem = problem.what();
  }
  return self;
}

}  // namespace verbench::tools::mpi::fabric
