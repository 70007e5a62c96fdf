#pragma once
// Which ports are siblings, and whether a port was slow in the loopback run.

#include <cstdint>
#include <optional>
#include <vector>

#include "check/expectations.hpp"
#include "check/observation.hpp"

namespace verbench::tools::check {

/// The active ports of the same part and board on the same network, with `port` itself if it is
/// active. Mixed ports are siblings only of each other.
std::vector<const observed_port*> siblings_of(const observed_port& port, const observation& seen,
                                              const expectations& wanted);

/// The best of the port's runs, since noise can only slow a run down. Empty if it made none.
std::optional<double> loopback_gbps(const observed_port& port);

/// Whether a hypervisor has made up the PCIe link that sysfs shows, or may have.
bool has_doubtful_pcie(const observed_port& port, const expectations& wanted);

/// Groups the ports so that no two of a round can share a PCIe link.
std::vector<std::vector<observed_port*>> in_rounds(const std::vector<observed_port*>& ports);

/// What a port is held to if it has no expectation. --save is stricter than a check.
enum class yardstick : std::uint8_t { usual, best_sibling };

struct shortfall {
  enum class reason : std::uint8_t { port, busy_cpus, other_traffic, shared_pcie };

  double gbps = 0;
  double wanted_gbps = 0;  ///< The expectation, or else what the siblings carried.
  bool is_expectation = false;
  reason why = reason::port;
};

/// Empty if the port was fast enough, or there is nothing to compare it with.
std::optional<shortfall> shortfall_of(const observed_port& port, const observation& seen,
                                      const expectations& wanted, yardstick measure);

/// For --save. Empty if the port made no run.
std::optional<double> loopback_gbps_to_expect(const observed_port& port, const observation& seen,
                                              const expectations& wanted);

}  // namespace verbench::tools::check
