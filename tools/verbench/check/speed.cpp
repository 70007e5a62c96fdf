#include "check/speed.hpp"

#include <algorithm>
#include <cmath>

namespace verbench::tools::check {
namespace {

/// A port is slow below this share of its siblings' rate. The usual faults halve a rate, or worse.
constexpr double least_share = 0.7;
/// Other traffic excuses a port from this share of the rate that it should have carried.
constexpr double busy_share = 0.1;

/// The upper median of the siblings whose links are as fast as this port's.
double usual_gbps(const observed_port& port, const observation& seen, const expectations& wanted) {
  const auto links_of = [](const port_facts& facts) {
    return std::pair(facts.rate_gbps, facts.pcie.value_or(pcie_facts{}).gbps);
  };
  std::vector<double> rates{loopback_gbps(port).value_or(0)};
  for (const observed_port* each : siblings_of(port, seen, wanted)) {
    const std::optional<double> gbps = loopback_gbps(*each);
    if (each != &port && gbps && links_of(each->facts) == links_of(port.facts))
      rates.push_back(*gbps);
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

shortfall::reason reason_for_missing(const observed_port& port, double least_gbps) {
  const auto was_shared = [&](const loopback_figures& run) {
    return run.other_gbps >= busy_share * least_gbps;
  };
  // At worst, the NIC stood idle for all the time in which the thread waited for a CPU.
  const auto lacked_cpu = [&](const loopback_figures& run) {
    return run.gbps >= least_gbps * (1 - run.waiting_share);
  };
  if (std::ranges::any_of(port.loopbacks, was_shared)) return shortfall::reason::other_traffic;
  if (std::ranges::all_of(port.loopbacks, lacked_cpu)) return shortfall::reason::busy_cpus;
  return shortfall::reason::port;
}

}  // namespace

std::vector<const observed_port*> siblings_of(const observed_port& port, const observation& seen,
                                              const expectations& wanted) {
  const auto kind_of = [&](const port_facts& facts) {
    return std::tuple(facts.part, facts.network, is_among(facts.id(), wanted.mixed));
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

std::optional<shortfall> shortfall_of(const observed_port& port, const observation& seen,
                                      const expectations& wanted) {
  const std::optional<double> gbps = loopback_gbps(port);
  if (!gbps || port.loopback_setback) return std::nullopt;
  const std::optional<level> expected = wanted.of(port.facts.id(), trait_named("loopback-rate"));
  const double wanted_gbps = expected ? expected->rank : usual_gbps(port, seen, wanted);
  const double least_gbps = expected ? wanted_gbps : least_share * wanted_gbps;
  if (*gbps >= least_gbps) return std::nullopt;
  return shortfall{*gbps, wanted_gbps, expected.has_value(), reason_for_missing(port, least_gbps)};
}

std::optional<double> loopback_gbps_to_expect(const observed_port& port, const observation& seen,
                                              const expectations& wanted) {
  if (loopback_gbps(port).value_or(0) == 0) return std::nullopt;
  const double gbps = least_share * usual_gbps(port, seen, wanted);
  const double second_digit = std::pow(10, std::floor(std::log10(gbps)) - 1);
  return std::floor(gbps / second_digit) * second_digit;
}

}  // namespace verbench::tools::check
