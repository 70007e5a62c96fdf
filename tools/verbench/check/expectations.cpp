#include "check/expectations.hpp"

#include <algorithm>
#include <cstddef>

#include <fmt/format.h>

namespace verbench::tools::check {
namespace {

const std::vector<std::string_view> memory_words{"none", "host", "cuda", "rocm"};

std::uint64_t number_within(const flag_value& given, std::uint64_t least, std::uint64_t most) {
  const std::uint64_t number = given.number();
  if (number >= least && number <= most) return number;
  throw_usage(fmt::format("{} must be from {} to {}", given.flag, least, most));
}

/// As sysfs spells it, such as 0000:17:00.0. A domain can have more digits.
bool is_pci_address(std::string_view text) {
  constexpr std::string_view shape = "0000:00:00.0";
  std::string zeroed(text);
  std::ranges::replace_if(
      zeroed, [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }, '0');
  return zeroed == shape || zeroed == fmt::format("0{}", shape);
}

port_id read_port_id(flag_value given, bool allows_pci_address) {
  while (given.value.starts_with(' ')) given.value.remove_prefix(1);
  while (given.value.ends_with(' ')) given.value.remove_suffix(1);
  if (allows_pci_address && is_pci_address(given.value)) return {given.text()};
  if (given.text().find_first_of(" ;") != std::string::npos) {
    throw_usage(fmt::format("{} '{}' is not a device or a port", given.flag, given.value),
                "write names such as mlx5_0 or mlx4_0:2, with commas between them");
  }
  return port_id::of(detail::port_name::from(given.value));
}

}  // namespace

std::string_view name(loopback_memory memory) {
  return memory_words.at(static_cast<std::size_t>(memory));
}

std::optional<level> expectations::of(const port_id& port, const trait& property) const {
  for (const port_id& name : {port, port_id{port.device}}) {
    for (const port_expectations& each : by_port)
      if (each.name == name && each.own.contains(property.key)) return each.own.at(property.key);
  }
  if (is_among(port, mixed) || !common.contains(property.key)) return std::nullopt;
  return common.at(property.key);
}

bool is_among(const port_id& port, std::span<const port_id> names) {
  return std::ranges::any_of(names, [&](const port_id& each) { return each.covers(port); });
}

std::vector<port_id> read_port_ids(const flag_value& given, bool allows_pci_address) {
  std::vector<port_id> names;
  for (const flag_value& part : given.split(','))
    names.push_back(read_port_id(part, allows_pci_address));
  if (names.size() > max_ports)
    throw_usage(fmt::format("{} takes at most {} names", given.flag, max_ports));
  return names;
}

std::vector<flag> trait_flags(levels& wanted) {
  std::vector<flag> table;
  for (const trait& each : traits()) {
    table.push_back({0, std::string(each.key), each.argument, std::string(each.help),
                     [&](const flag_value& given) { wanted[each.key] = each.read(given); }});
  }
  return table;
}

std::vector<flag> expectation_flags(expectations& wanted) {
  const auto add_to = [](std::vector<port_id>& names, bool allows_pci_address = false) {
    return [&names, allows_pci_address](const flag_value& given) {
      if (given.value.empty()) return;  // A script's variable may be empty.
      for (const port_id& each : read_port_ids(given, allows_pci_address))
        if (!is_among(each, names)) names.push_back(each);
    };
  };
  std::vector<flag> table{
      {0, "ports", "N", "Exactly N ports are active, not counting those of --unused and --mixed",
       [&](const flag_value& given) { wanted.ports = number_within(given, 1, max_ports); }},
      {0, "require", "LIST", "These devices or ports exist, such as mlx5_0,mlx4_0:2",
       add_to(wanted.required)},
      {0, "unused", "LIST",
       "These devices, ports or PCI addresses are unused on purpose, and are not checked",
       add_to(wanted.unused, true)},
      {0, "mixed", "LIST",
       "These devices or ports differ from the rest on purpose, as storage NICs do; they are "
       "compared with each other, and flags such as --rate do not apply to them",
       add_to(wanted.mixed)},
  };
  const std::vector<flag> of_traits = trait_flags(wanted.common);
  const std::vector<flag> others{
      {0, "gpus", "N", "The CUDA and ROCm drivers list exactly N GPUs",
       [&](const flag_value& given) { wanted.gpus = number_within(given, 0, 1024); }},
      {0, "memlock", "BYTES", "The memlock limit is BYTES or more, such as 64M or unlimited",
       [&](const flag_value& given) {
         wanted.memlock_bytes = given.value == "unlimited" ? unlimited_memlock : given.bytes();
       }},
      {0, "max-flaps", "N", "A link went down at most N times within --window (default: 0)",
       [&](const flag_value& given) { wanted.max_flaps = given.number(); }},
      {0, "max-errors", "N",
       "No error counter rose by more than N within --window (default: 30 per 900 s for bad frames "
       "and symbols, and 0 for retraining and pause storms)",
       [&](const flag_value& given) { wanted.max_errors = given.number(); }},
      {0, "window", "SECONDS",
       "Count flaps and errors this far back, as far as earlier checks saw them (default: 900)",
       [&](const flag_value& given) {
         wanted.window = std::chrono::seconds(number_within(given, 0, longest_window.count()));
       }},
      {0, "loopback", "MEMORY",
       "The loopback run's memory: host, or cuda or rocm for each NIC's nearest GPU; none skips "
       "the run (default: host)",
       [&](const flag_value& given) {
         wanted.loopback = static_cast<loopback_memory>(given.one_of(memory_words));
       }},
  };
  table.insert(table.end(), of_traits.begin(), of_traits.end());
  table.insert(table.end(), others.begin(), others.end());
  return table;
}

}  // namespace verbench::tools::check
