// Whether the host has the NICs and GPUs that it should.

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "check/judgement.hpp"

namespace verbench::tools::check {
namespace {

/// Drivers number their devices from 0 without gaps, so a gap is a device that has vanished. But a
/// bond takes the place of its members, and a container may see only a few devices.
std::vector<std::string> gaps_in_numbering(const std::vector<std::string>& devices) {
  std::map<std::string, std::set<unsigned>> families;
  for (const std::string& name : devices) {
    if (name.find("bond") != std::string::npos) return {};
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    unsigned number = 0;
    if (std::from_chars(name.data() + digits, name.data() + name.size(), number).ec == std::errc{})
      families[name.substr(0, digits)].insert(number);
  }
  std::vector<std::string> gaps;
  for (const auto& [prefix, numbers] : families) {
    const std::size_t missing = *numbers.rbegin() + std::size_t{1} - numbers.size();
    if (missing * 3 > numbers.size()) continue;
    for (unsigned number = 0; number < *numbers.rbegin(); ++number)
      if (!numbers.contains(number)) gaps.push_back(prefix + std::to_string(number));
  }
  return gaps;
}

bool exists(const judgement& host, const port_id& name) {
  if (std::ranges::count(host.seen.devices, name.device) == 0) return false;
  const auto is_it = [&](const observed_port& each) { return name.covers(each.facts.id()); };
  return name.number == 0 || std::ranges::any_of(host.seen.ports, is_it) ||
         std::ranges::count(host.seen.setbacks, name.device, &device_setback::device) != 0;
}

bool counts(const judgement& host, const port_id& port) {
  return !is_among(port, host.wanted.mixed);
}

std::uint64_t counted_ports(const judgement& host) {
  return static_cast<std::uint64_t>(std::ranges::count_if(
      host.seen.ports, [&](const observed_port& each) { return counts(host, each.facts.id()); }));
}

}  // namespace

void judge_presence(judgement& host) {
  std::vector<port_id> named = host.args.required();
  // A gap proves nothing on a host that has all the ports that are expected, nor with SR-IOV,
  // where a virtual function leaves one when it moves into a pod or a guest.
  if (!host.seen.uses_sriov && (!host.wanted.ports || counted_ports(host) < *host.wanted.ports)) {
    for (const std::string& gap : gaps_in_numbering(host.seen.devices)) named.push_back({gap});
  }
  for (const port_id& each : named) {
    if (!host.args.checks(each) || exists(host, each) || is_among(each, host.missing)) continue;
    host.missing.push_back(each);
    host.add(verdict::bad, "missing", each, "missing from this host",
             "see dmesg and lspci, or list it in --unused");
  }
}

/// A port that is down or missing has its own finding, and is not counted again.
void judge_count(judgement& host) {
  if (host.seen.ports.empty() && host.found.empty())
    host.add(verdict::bad, "ports", {}, "no port is left to check", "list fewer in --unused");
  if (!host.wanted.ports) return;
  std::uint64_t explained = counted_ports(host);
  for (const port_id& each : host.missing) explained += counts(host, each) ? 1U : 0U;
  for (const device_setback& each : host.seen.setbacks)
    explained += counts(host, {each.device}) ? 1U : 0U;
  if (counted_ports(host) <= *host.wanted.ports && explained >= *host.wanted.ports) return;
  const auto active = std::ranges::count_if(host.seen.ports, [&](const observed_port& each) {
    return each.facts.active() && counts(host, each.facts.id());
  });
  if (std::cmp_equal(active, *host.wanted.ports)) return;
  host.add(verdict::bad, "ports", {},
           fmt::format("the number of active ports is {}, but {} is expected", active,
                       *host.wanted.ports),
           counted_ports(host) < *host.wanted.ports ? "see dmesg and lspci"
                                                    : "list the others in --mixed or --unused");
}

void judge_gpus(judgement& host) {
  const observed_gpus& gpus = host.seen.gpus;
  for (const setback& each : gpus.setbacks) host.add("gpus", {}, each);
  if (gpus.unlisted && !host.wanted.gpus)
    host.add(verdict::ok, "gpus", {}, gpus.unlisted->problem, gpus.unlisted->remedy);
  const bool lacks_gpus = host.wanted.gpus > gpus.addresses.size();
  for (const warning& each : gpus.out_of_reach)
    host.add(lacks_gpus ? verdict::unknown : verdict::ok, "gpus", {}, each.problem, each.remedy);
  if (!host.wanted.gpus || *host.wanted.gpus == gpus.addresses.size() || !gpus.setbacks.empty() ||
      (lacks_gpus && !gpus.out_of_reach.empty()))
    return;
  host.add(verdict::bad, "gpus", {},
           fmt::format("the number of GPUs is {}, but {} is expected", gpus.addresses.size(),
                       *host.wanted.gpus),
           "see dmesg, and nvidia-smi or rocm-smi");
}

void note_unchecked(judgement& host) {
  const observation& seen = host.seen;
  for (const std::vector<port_id>* names : {&host.wanted.unused, &host.wanted.mixed}) {
    for (const port_id& each : *names) {
      if (std::ranges::count(seen.devices, each.device) != 0 ||
          std::ranges::count(seen.pci_addresses, each.device) != 0)
        continue;
      host.add(verdict::ok, "missing", each,
               fmt::format("listed as {}, but this host has no such device",
                           names == &host.wanted.unused ? "unused" : "mixed"),
               "check the spelling");
    }
  }
  for (const std::string& each : seen.skipped_functions) {
    host.add(verdict::ok, "device", {each},
             "virtual functions are not checked beside physical ones",
             "name those that jobs use in --require");
  }
}

}  // namespace verbench::tools::check
