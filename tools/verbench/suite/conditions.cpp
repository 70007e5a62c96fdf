// The conditions in a suite file: when to skip a row, and which failures are known.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <fmt/format.h>

#include <verbench/verbs/port.hpp>
#include <verbench/verbs/rdma_cm.hpp>

#include "common/command_line.hpp"
#include "suite/arguments.hpp"
#include "suite/matrix.hpp"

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

}  // namespace

skip_conditions conditions_from(const field& given, const placeholders& values) {
  if (!given) return {};
  const toml::table& table = given.table();
  check_keys(table, {"no_program", "no_path", "network", "loopback", "no_ip_address", "port_down",
                     "command_fails", "refused_with"});
  skip_conditions found;
  found.missing_programs = words_from({table, "no_program"}, values);
  found.missing_paths = words_from({table, "no_path"}, values);
  for (const field& network : field(table, "network").items())
    found.networks.push_back(network_from(network));
  found.in_loopback = field(table, "loopback").is_true();
  found.without_ip_address = field(table, "no_ip_address").is_true();
  found.with_port_down = field(table, "port_down").is_true();
  if (const field command(table, "command_fails"); command)
    found.failing_command = command_from(command, values);
  if (const field refusal(table, "refused_with"); refusal) found.refusal = refusal.text();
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

std::optional<std::string> ip_address_of(const host& local) {
  for (const detail::rdma_address& own : detail::rdma_addresses()) {
    if (own.device == local.device && own.port == local.device_port &&
        !detail::is_link_local(own.ip))
      return detail::to_text(own.ip);
  }
  return std::nullopt;
}

std::optional<std::string> reason_to_skip(const planned_row& row, const arguments& args,
                                          host local) {
  const skip_conditions& rule = row.skip_if;
  if (!row.device.empty() || rule.with_port_down) {
    const detail::port own = detail::likeliest_port(row.device.empty() ? local.device : row.device,
                                                    detail::narrow(args.link.opts.device_port));
    if (rule.with_port_down && !own.active())
      return fmt::format("{} is {}", own.label(), own.state());
    local = own.identity();
  }
  if (rule.in_loopback && args.link.loopback) return "it needs two hosts";
  if (rule.without_ip_address && !ip_address_of(local))
    return fmt::format("rdma_cm knows no IP address on {}",
                       detail::label(local.device, local.device_port));
  if (std::ranges::find(rule.networks, local.network()) != rule.networks.end())
    return fmt::format("it is not for {}", local.network());
  for (const std::string& program : rule.missing_programs) {
    if (!is_on_path(program)) return program + " is not installed";
  }
  for (const std::string& path : rule.missing_paths) {
    if (::access(path.c_str(), F_OK) != 0) return "there is no " + path;
  }
  return std::nullopt;
}

}  // namespace verbench::tools::suite
