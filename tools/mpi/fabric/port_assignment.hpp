#pragma once

#include <sys/utsname.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include <verbench/setup/port_offer.hpp>
#include <verbench/verbs/cpu_affinity.hpp>

#include "mpi/fabric/arguments.hpp"
#include "mpi/fabric/cluster.hpp"

namespace verbench::tools::mpi::fabric {

/// The ports that a host's ranks are spread over. Unless -d lists several devices, only ports with
/// the rate and link type of the fastest are used: a management NIC would not reach other hosts.
inline std::vector<detail::port> candidate_ports(const arguments& args) {
  options opts = args.benchmark.opts;
  std::vector<detail::port> ports;
  for (const std::string& device : args.devices) {
    opts.device = device;
    for (const detail::port& each : detail::ports_for(args.benchmark.variant, opts))
      ports.push_back(each);
  }
  if (args.devices.empty()) ports = detail::ports_for(args.benchmark.variant, opts);
  if (args.devices.size() > 1) return ports;
  if (args.benchmark.variant.rdma_cm) {
    const std::vector<detail::rdma_address> addresses = detail::rdma_addresses();
    const auto has_no_ip = [&](const detail::port& each) {
      return detail::ip_ends(each, addresses).empty();
    };
    if (!std::ranges::all_of(ports, has_no_ip)) std::erase_if(ports, has_no_ip);
  }
  // The rate of one QP, so that a bond that has lost a member is still tested.
  const auto rate = [](const detail::port& each) { return each.identity().line_rate_gbps_for(1); };
  const detail::port best = *std::ranges::max_element(ports, {}, rate);
  std::erase_if(ports, [&](const detail::port& each) {
    return rate(each) != rate(best) || each.ethernet() != best.ethernet() ||
           each.iwarp() != best.iwarp();
  });
  return ports;
}

/// Assigns a port by this rank's index on its host, round-robin. If there is no usable port, the
/// returned member has a `problem`.
inline member choose_port(const arguments& args, std::size_t index) {
  member self;
  try {
    const std::vector<detail::port> ports = candidate_ports(args);
    const detail::port& own = ports[index % ports.size()];
    self.identity = own.identity();
    self.cores = detail::cpu_affinity(own).cores();
  } catch (const error& problem) {
    utsname system{};
    ::uname(&system);
    self.identity.name = system.nodename;
    self.problem = problem.what();
  }
  return self;
}

}  // namespace verbench::tools::mpi::fabric
