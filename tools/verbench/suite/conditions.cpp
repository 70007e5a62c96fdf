// The conditions in a suite file: when to skip a row, and which failures are known.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/format.h>

#include <verbench/verbs/port.hpp>

#include "common/command_line.hpp"
#include "suite/matrix.hpp"
#include "suite/steps.hpp"
#include "suite/text.hpp"

namespace verbench::tools::suite {
namespace {

std::string network_from(const field& given) {
  check_word(given.value->source(), "network", given.text(),
             {"InfiniBand", "RoCE", "iWARP", "EFA"});
  return given.text();
}

bool is_on_path(const std::string& program) {
  const auto runs = [](const std::filesystem::path& file) {
    return ::access(file.c_str(), X_OK) == 0;
  };
  if (program.find('/') != std::string::npos) return runs(program);
  const char* const folders = std::getenv("PATH");
  return std::ranges::any_of(flag_value{"", folders != nullptr ? folders : ""}.split(':'),
                             [&](const flag_value& folder) {
                               return runs(std::filesystem::path(folder.value) / program);
                             });
}

host_conditions host_conditions_from(const toml::table& table, const placeholders& values) {
  host_conditions found;
  found.missing_programs = words_from({table, "no_program"}, values);
  found.missing_paths = words_from({table, "no_path"}, values);
  for (const field& network : field(table, "network").items())
    found.networks.push_back(network_from(network));
  found.without_ip_address = field(table, "no_ip_address").is_true();
  found.with_port_down = field(table, "port_down").is_true();
  return found;
}

std::string unmet_port_condition(const host_conditions& rule, const detail::port& port) {
  const host own = port.identity();
  if (rule.with_port_down && !port.active())
    return fmt::format("{} is {}", port.label(), port.state());
  if (rule.without_ip_address && !ip_address_of(own))
    return "rdma_cm knows no IP address on " + port.label();
  if (std::ranges::find(rule.networks, own.network()) != rule.networks.end())
    return fmt::format("it is not for {}", own.network());
  return {};
}

}  // namespace

skip_conditions conditions_from(const field& given, const step_reader& reader) {
  skip_conditions found;
  for (const field& item : at_most_max_steps(given)) {
    const toml::table& table = item.table();
    check_keys(table, {"no_program", "no_path", "network", "loopback", "no_ip_address", "port_down",
                       "command_fails", "refused_with", "on"});
    if (table.size() == 1 && table.contains("on")) item.reject("has only 'on'", "add a condition");
    std::vector<role> ends;
    for (const field& end : at_most_max_steps({table, "on"})) ends.push_back(role_from(end));
    if (ends.empty()) ends.push_back(reader.on);
    const host_conditions rule = host_conditions_from(table, reader.values);
    for (const role end : ends) {
      if (rule != host_conditions{}) found.of_hosts.emplace_back(end, rule);
      if (const field command(table, "command_fails"); command)
        found.failing_commands.emplace_back(reader.command(command)).on = end;
    }
    found.in_loopback = field(table, "loopback").is_true() || found.in_loopback;
    if (const field refusal(table, "refused_with"); refusal)
      found.refusals.push_back(refusal.text());
  }
  return found;
}

known_issue known_issue_from(const field& entry) {
  check_keys(entry.table(), {"test", "reason", "status", "message", "device", "driver", "network",
                             "kernel", "rdma_core", "firmware"});
  known_issue made;
  for (const field& member : entry.members()) {
    if (member.key == "test") {
      made.test = member.text();
    } else if (member.key == "reason") {
      made.reason = one_line(member.text());
    } else if (member.key == "status") {
      made.status = static_cast<int>(member.whole(1, 255));
    } else if (member.key == "message") {
      made.message = member.text();
    } else {
      made.where.emplace_back(member.key,
                              member.key == "network" ? network_from(member) : member.text());
    }
  }
  if (made.test.empty() || made.reason.empty()) entry.reject("needs a 'test' and a 'reason'");
  return made;
}

std::string unmet_condition(const host_conditions& rule, const std::string& device,
                            std::uint32_t port) {
  if (rule.with_port_down || rule.without_ip_address || !rule.networks.empty()) {
    const auto number = port != 0 ? std::optional(port) : std::nullopt;
    std::string reason = unmet_port_condition(rule, detail::likeliest_port(device, number));
    if (!reason.empty()) return reason;
  }
  for (const std::string& program : rule.missing_programs) {
    if (!is_on_path(program)) return program + " is not installed";
  }
  for (const std::string& path : rule.missing_paths) {
    if (::access(path.c_str(), F_OK) != 0) return "there is no " + path;
  }
  return {};
}

}  // namespace verbench::tools::suite
