#include "check/speed.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "common/good_rate.hpp"

namespace verbench::tools::check {
namespace {

/// A port is slow below this share of its siblings' rate. The usual faults halve a rate, or worse.
constexpr double least_share = 0.7;
/// Beside siblings, other traffic excuses a port from this share of the rate that it should carry.
constexpr double busy_share = 0.1;

/// The second-best rate of the siblings whose links are as fast as this port's, so that one lucky
/// port condemns no others. But it is the best of two, and the best if that is far ahead. Only the
/// run of all ports counts, because a port may be faster alone.
double sibling_gbps(const observed_port& port, const observation& seen, const expectations& wanted,
                    yardstick measure) {
  const auto links_of = [](const port_facts& facts) {
    return std::pair(facts.rate_gbps, facts.pcie.value_or(pcie_facts{}).gbps);
  };
  std::vector<double> rates{port.loopbacks.front().gbps};
  for (const observed_port* each : siblings_of(port, seen, wanted)) {
    if (each != &port && !each->loopbacks.empty() && links_of(each->facts) == links_of(port.facts))
      rates.push_back(each->loopbacks.front().gbps);
  }
  const bool takes_best = measure == yardstick::best_sibling || rates.size() <= 2;
  return good_rate_among(rates, takes_best ? 0 : 1);
}

bool share_pcie(const port_facts& a, const port_facts& b) {
  return a.device == b.device || (!a.root_port.empty() && a.root_port == b.root_port);
}

/// Whether the port got its part of a link that others used too, in the run of all ports.
bool filled_pcie_share(const observed_port& port, const observation& seen,
                       const expectations& wanted) {
  const auto users = std::ranges::count_if(seen.ports, [&](const observed_port& each) {
    return !each.loopbacks.empty() && share_pcie(each.facts, port.facts);
  });
  if (users < 2 || !port.facts.pcie || has_doubtful_pcie(port, wanted)) return false;
  return port.loopbacks.front().gbps >=
         least_share * port.facts.pcie->gbps / static_cast<double>(users);
}

shortfall::reason reason_for_missing(std::span<const loopback_figures> runs, double least_gbps,
                                     bool is_expectation) {
  const auto was_shared = [&](const loopback_figures& run) {
    return run.other_gbps >= (is_expectation ? least_gbps - run.gbps : busy_share * least_gbps);
  };
  // At worst, the NIC stood idle for all the time in which the thread waited for a CPU.
  const auto lacked_cpu = [&](const loopback_figures& run) {
    return run.gbps >= least_gbps * (1 - run.waiting_share);
  };
  if (runs.empty()) return shortfall::reason::shared_pcie;
  if (std::ranges::any_of(runs, was_shared)) return shortfall::reason::other_traffic;
  if (std::ranges::all_of(runs, lacked_cpu)) return shortfall::reason::busy_cpus;
  return shortfall::reason::port;
}

}  // namespace

std::vector<const observed_port*> siblings_of(const observed_port& port, const observation& seen,
                                              const expectations& wanted) {
  const auto kind_of = [&](const port_facts& facts) {
    return std::tuple(facts.part, facts.board, facts.network, is_among(facts.id(), wanted.mixed));
  };
  std::vector<const observed_port*> found;
  for (const observed_port& each : seen.ports)
    if (each.facts.active() && kind_of(each.facts) == kind_of(port.facts)) found.push_back(&each);
  return found;
}

std::optional<double> loopback_gbps(const observed_port& port) {
  if (port.loopbacks.empty()) return std::nullopt;
  return std::ranges::max(port.loopbacks, {}, &loopback_figures::gbps).gbps;
}

bool has_doubtful_pcie(const observed_port& port, const expectations& wanted) {
  const std::optional<pcie_facts>& link = port.facts.pcie;
  if (!link) return false;
  if (link->of_bridge && port.facts.in_virtual_machine) return true;
  // Traffic to a GPU may turn round in a switch, below the bridge.
  const bool was_crossed = !link->of_bridge || wanted.loopback == loopback_memory::host;
  return was_crossed && loopback_gbps(port) > link->gbps;
}

std::vector<std::vector<observed_port*>> in_rounds(const std::vector<observed_port*>& ports) {
  std::vector<std::vector<observed_port*>> rounds;
  for (observed_port* const port : ports) {
    // A virtual machine hides which links are shared.
    const auto may_share = [&](const observed_port* other) {
      return port->facts.in_virtual_machine || share_pcie(port->facts, other->facts);
    };
    const auto fitting = std::ranges::find_if(
        rounds, [&](const auto& round) { return std::ranges::none_of(round, may_share); });
    (fitting != rounds.end() ? *fitting : rounds.emplace_back()).push_back(port);
  }
  return rounds;
}

std::optional<shortfall> shortfall_of(const observed_port& port, const observation& seen,
                                      const expectations& wanted, yardstick measure) {
  const std::optional<double> gbps = loopback_gbps(port);
  if (!gbps || port.loopback_setback) return std::nullopt;
  const std::optional<level> expected = wanted.of(port.facts.id(), trait_named("loopback-rate"));
  const double wanted_gbps = expected ? expected->rank : sibling_gbps(port, seen, wanted, measure);
  const double least_gbps = expected ? wanted_gbps : least_share * wanted_gbps;
  if (*gbps >= least_gbps) return std::nullopt;
  // A run that a shared link explains says nothing about the port.
  const auto runs =
      std::span(port.loopbacks).subspan(filled_pcie_share(port, seen, wanted) ? 1 : 0);
  return shortfall{*gbps, wanted_gbps, expected.has_value(),
                   reason_for_missing(runs, least_gbps, expected.has_value())};
}

std::optional<double> loopback_gbps_to_expect(const observed_port& port, const observation& seen,
                                              const expectations& wanted) {
  if (loopback_gbps(port).value_or(0) == 0) return std::nullopt;
  const double gbps = least_share * sibling_gbps(port, seen, wanted, yardstick::usual);
  const double second_digit = std::pow(10, std::floor(std::log10(gbps)) - 1);
  return std::floor(gbps / second_digit) * second_digit;
}

}  // namespace verbench::tools::check
