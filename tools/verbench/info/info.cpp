// verbench info: each port, what it can run, and what is wrong with it, and the host's GPUs.

#include <chrono>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "common/command_line.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "info/gpu_output.hpp"
#include "info/port_info.hpp"
#include "subcommands.hpp"

namespace verbench::tools {
namespace {

using json = nlohmann::ordered_json;

std::string as_text(const detail::pcie_link& link) {
  return fmt::format("{:g} GT/s x{}, {:.0f} Gb/s{}{}", link.transfers_g, link.lanes, link.gbps(),
                     link.bridge.empty() ? "" : ", at bridge ", link.bridge);
}

std::string as_text(const port_info& found) {
  const host& self = found.identity;
  const ibv_device_attr& limits = found.device.limits;
  std::string text = fmt::format("{}: {}, {}{}\n", found.device.label(), found.device.state(),
                                 self.network(), self.software ? ", software" : "");
  const auto add = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<11}{}\n", label, value);
  };
  add("Rate", detail::describe_rate(found.rate.nominal_gbps, found.rate.bond_member_gbps));
  add("MTU", std::to_string(detail::bytes_of(found.device.link.active_mtu)));
  if (!self.ethernet && !self.efa) add("LID", std::to_string(found.device.link.lid));
  add("Part", fmt::format("vendor {:#x}, part {}, firmware {}", self.vendor_id, self.part_id,
                          self.firmware));
  if (const std::string file = provider_file(found.device); !file.empty())
    add("Provider", to_printable(file));
  for (const usable_gid& each : found.gids) {
    add(fmt::format("GID {}", each.index),
        fmt::format("{}, {}{}{}", each.address, each.type, each.interface.empty() ? "" : ", ",
                    each.interface));
  }
  if (!found.ip_addresses.empty())
    add("rdma_cm", fmt::format("{}", fmt::join(found.ip_addresses, ", ")));
  if (!self.pci_address.empty()) add("PCI", self.pci_address);
  add("NUMA node", self.numa_node ? std::to_string(*self.numa_node) : "none");
  add("PCIe", found.pcie ? as_text(*found.pcie) : "none");
  add("Limits",
      fmt::format(
          "{} inline bytes, {} reads out and {} in, {} queue pairs of depth {}, {} completions",
          found.inline_bytes, limits.max_qp_init_rd_atom, limits.max_qp_rd_atom, limits.max_qp,
          limits.max_qp_wr, limits.max_cqe));
  add("Posting", found.extended_posting ? "ibv_wr_* and ibv_post_send" : "ibv_post_send");
  for (const supported_test& test : found.tests) {
    add(test.connections.empty() ? "Lacks" : "Supports",
        fmt::format("{}{}{}", test.program, test.connections.empty() ? "" : " over ",
                    fmt::join(test.connections, ", ")));
  }
  return text + as_text(found.warnings, "  Warning");
}

std::string as_text(const host_info& found, const gpu_survey& survey) {
  std::string text;
  for (const port_info& port : found.ports) text += as_text(port) + '\n';
  text += as_text(survey);
  text += fmt::format("Memlock limit: {}\n", found.memlock_bytes
                                                 ? fmt::format("{} bytes", *found.memlock_bytes)
                                                 : "unlimited");
  return text + as_text(found.warnings, "Warning");
}

json as_json(const port_info& found) {
  const host& self = found.identity;
  const ibv_device_attr& limits = found.device.limits;
  json gids = json::array();
  for (const usable_gid& each : found.gids) {
    gids.push_back({{"index", each.index},
                    {"gid", each.address},
                    {"type", each.type},
                    {"interface", each.interface}});
  }
  json tests = json::object();
  for (const supported_test& test : found.tests) tests[test.program] = test.connections;
  json pcie = nullptr;
  if (found.pcie)
    pcie = {{"gt_per_s", found.pcie->transfers_g},
            {"lanes", found.pcie->lanes},
            {"gbps", found.pcie->gbps()},
            {"bridge", self.pcie_bridge.empty() ? json() : json(self.pcie_bridge)}};
  return {{"device", self.device},
          {"port", self.device_port},
          {"state", found.device.state()},
          {"network", self.network()},
          {"software", self.software},
          {"rate_gbps", found.rate.nominal_gbps},
          {"line_rate_gbps", self.line_rate_gbps},
          {"bond_member_gbps", self.bond_member_gbps == 0 ? json() : json(self.bond_member_gbps)},
          {"mtu_bytes", detail::bytes_of(found.device.link.active_mtu)},
          {"lid", found.device.link.lid},
          {"vendor_id", self.vendor_id},
          {"part_id", self.part_id},
          {"firmware", self.firmware},
          {"provider", provider_file(found.device)},
          {"gids", gids},
          {"rdma_cm_addresses", found.ip_addresses},
          {"pci_address", report::null_if_unset(self.pci_address)},
          {"numa_node", self.numa_node ? json(*self.numa_node) : json(nullptr)},
          {"pcie", pcie},
          {"limits",
           {{"inline_bytes", found.inline_bytes},
            {"initiator_reads", limits.max_qp_init_rd_atom},
            {"responder_reads", limits.max_qp_rd_atom},
            {"queue_pairs", limits.max_qp},
            {"queue_depth", limits.max_qp_wr},
            {"completions", limits.max_cqe},
            {"extended_posting", found.extended_posting}}},
          {"tests", tests},
          {"warnings", as_json(found.warnings)}};
}

std::string as_json_text(const host_info& found, const gpu_survey& survey) {
  json ports = json::array();
  for (const port_info& port : found.ports) ports.push_back(as_json(port));
  const json whole{
      {"schema", 1},
      {"memlock_bytes", found.memlock_bytes ? json(*found.memlock_bytes) : json(nullptr)},
      {"warnings", as_json(found.warnings)},
      {"ports", ports},
      {"gpus", gpus_as_json(survey)},
      {"gpu_pairs", pairs_as_json(survey)}};
  return whole.dump(2, ' ', true, json::error_handler_t::replace) + '\n';
}

double read_rate(const flag_value& given) {
  if (given.real() > 0) return given.real();
  throw_usage(given.flag + " must be more than 0", "use a number of Gb/s, such as 100");
}

std::chrono::seconds read_timeout(const flag_value& given) {
  if (given.number() >= 1 && given.number() <= 3600) return std::chrono::seconds(given.number());
  throw_usage(given.flag + " must be from 1 to 3600", "use a number of seconds");
}

gpu_survey survey_gpus(std::list<gpu_probe>& probes, std::chrono::seconds limit,
                       const std::vector<detail::port>& ports) {
  gpu_survey survey;
  const std::vector<detail::port> nics = one_port_each(ports);
  for (const detail::port& nic : nics) survey.nics.push_back(nic.device_name());
  for (gpu_probe& each : probes) add_gpus(survey, each.kind, each.finish(limit), nics);
  return survey;
}

/// Whether at least one port is active, and every active port runs at `expected` Gb/s or more.
bool meets_rate(const host_info& found, double expected) {
  bool any_active = false;
  bool all_fast = true;
  for (const port_info& port : found.ports) {
    if (!port.device.active()) {
      say("verbench", fmt::format("{} is {}, which --expect-rate does not count as a failure; "
                                  "verbench check does",
                                  port.device.label(), port.device.state()));
      continue;
    }
    any_active = true;
    // Use the advertised rate, before encoding: QDR is sold as 40 Gb/s, but carries 32.
    const double rate_gbps = port.rate.nominal_gbps;
    if (rate_gbps >= expected) continue;
    all_fast = false;
    say("verbench",
        fmt::format(
            "{} runs at {:g} Gb/s, below the expected {:g}; check its cable and switch port",
            port.device.label(), rate_gbps, expected));
  }
  if (!any_active) say("verbench", "no port is active");
  return any_active && all_fast;
}

}  // namespace

int info(std::span<char*> argv) {
  std::string device;
  std::optional<std::uint64_t> port;
  bool wants_json = false;
  bool wants_help = false;
  std::optional<double> expected_rate;
  std::optional<probe_depth> asked_depth;
  std::chrono::seconds gpu_timeout{60};
  const std::vector<flag> table{
      {'d', "ib-dev", "NAME", "Show only this RDMA device; soft0 is the embedded software device",
       [&](const flag_value& given) { device = given.value; }},
      {'i', "ib-port", "N", "Show only port N of each device",
       [&](const flag_value& given) { port = given.number(); }},
      {0, "json", "", "Print JSON instead of text",
       [&](const flag_value& /*given*/) { wants_json = true; }},
      {0, "expect-rate", "GBPS",
       "Exit with code 3 if an active port runs below GBPS, or no port is active; a bond counts as "
       "the sum of its working members; only verbench check fails for one port that is down",
       [&](const flag_value& given) { expected_rate = read_rate(given); }},
      {0, "gpu-probe", "WHAT",
       "What to do with GPUs: none, list them, or also try to register their memory with one NIC "
       "or all NICs (default: one, or none with --expect-rate)",
       [&](const flag_value& given) {
         asked_depth = static_cast<probe_depth>(given.one_of({"none", "list", "one", "all"}));
       }},
      {0, "gpu-timeout", "SECONDS",
       "Give up on a GPU driver that takes longer than this for one step (default: 60)",
       [&](const flag_value& given) { gpu_timeout = read_timeout(given); }},
      {'h', "help", "", "Show this help", [&](const flag_value& /*given*/) { wants_help = true; }},
  };
  if (const auto others = parse(argv, table); !others.empty())
    throw_usage(fmt::format("unexpected argument '{}'", others.front()), "name a device with -d");
  if (wants_help) {
    print(
        "Usage: verbench info [FLAGS]\n\n"
        "Shows the state, rate, addresses and limits of each RDMA port, the tests that it\n"
        "supports, and any configuration problems. Also shows each GPU, its distance from\n"
        "each NIC, and how its memory can be registered.\n\nFlags:\n" +
        describe(table));
    return 0;
  }
  // The program's own name stands just before the subcommand's.
  restart_if_embedded(device, argv.data() - 1);
  // Health checks run beside jobs, whose GPUs they must leave alone.
  const probe_depth depth =
      asked_depth.value_or(expected_rate ? probe_depth::none : probe_depth::one);
  std::list<gpu_probe> probes;
  for (const memory_kind kind : {memory_kind::cuda, memory_kind::rocm})
    if (depth != probe_depth::none) probes.emplace_back(kind, depth, device);
  const auto show = [&](const std::vector<detail::port>& ports) {
    const gpu_survey survey = survey_gpus(probes, gpu_timeout, ports);
    if (ports.empty() && survey.gpus.empty() && survey.warnings.empty()) return host_info{};
    host_info found = query_host(ports);
    found.warnings.insert(found.warnings.end(), survey.warnings.begin(), survey.warnings.end());
    print(wants_json ? as_json_text(found, survey) : as_text(found, survey));
    return found;
  };

  std::vector<detail::port> ports;
  try {
    ports = detail::open_ports(device);
  } catch (const error&) {
    if (device.empty()) show({});  // A host with no NIC may still have GPUs.
    throw;
  }
  std::erase_if(
      ports, [&](const detail::port& each) { return port.value_or(each.number) != each.number; });
  if (ports.empty())
    throw_usage(fmt::format("no port matches -i {}", port.value_or(0)),
                "leave it out to see them all");
  const host_info found = show(ports);
  if (!expected_rate || meets_rate(found, *expected_rate)) return 0;
  return static_cast<int>(failure::missed_limit);
}

}  // namespace verbench::tools
