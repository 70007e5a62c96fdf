#include "check/output.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/report/json.hpp>

#include "check/speed.hpp"
#include "common/counted.hpp"
#include "common/result_saver.hpp"

namespace verbench::tools::check {
namespace {

constexpr std::size_t headline_characters = 80;

std::string_view word_for(verdict given, const std::array<std::string_view, 3>& words) {
  return words.at(static_cast<std::size_t>(given));
}

std::string_view json_word(verdict given) { return word_for(given, {"ok", "unknown", "bad"}); }

/// Such as "8 ports at 400 Gb/s, 2 at 100 Gb/s, 8 GPUs".
std::string inventory(const observation& seen) {
  std::map<double, std::size_t, std::greater<>> by_rate;
  for (const observed_port& port : seen.ports) ++by_rate[port.facts.rate_gbps];
  std::vector<std::string> parts;
  parts.reserve(by_rate.size() + 1);
  for (const auto& [gbps, count] : by_rate) {
    parts.push_back((parts.empty() ? counted(count, "port") : std::to_string(count)) +
                    (gbps == 0 ? " at an unknown rate" : fmt::format(" at {:g} Gb/s", gbps)));
  }
  if (!seen.gpus.addresses.empty()) parts.push_back(counted(seen.gpus.addresses.size(), "GPU"));
  const auto is_software = [](const observed_port& port) { return port.facts.software; };
  return fmt::format("{}{}", std::ranges::any_of(seen.ports, is_software) ? "software, " : "",
                     fmt::join(parts, ", "));
}

/// Findings that differ only in their subjects.
struct finding_group {
  const finding* first;
  std::vector<std::string> subjects;

  [[nodiscard]] std::string text() const {
    if (first->subject.empty()) return first->cause;
    return fmt::format("{}: {}", fmt::join(subjects, ", "), first->cause);
  }
};

std::vector<finding_group> grouped(const std::vector<finding>& findings) {
  std::vector<finding_group> groups;
  for (const finding& each : findings) {
    const auto same = std::ranges::find_if(groups, [&](const finding_group& group) {
      return group.first->cause == each.cause && group.first->remedy == each.remedy;
    });
    (same != groups.end() ? *same : groups.emplace_back(finding_group{&each, {}}))
        .subjects.push_back(each.subject);
  }
  return groups;
}

std::string cut_to(std::string text, std::size_t most) {
  if (text.size() > most) text.replace(most - 3, std::string::npos, "...");
  return text;
}

/// The worst finding, and then the other ports that are as bad.
std::string main_cause(const std::vector<finding>& findings, std::size_t room) {
  const finding_group worst = grouped(findings).front();
  std::set<std::string> others;
  for (const finding& each : findings) {
    if (each.weight == worst.first->weight && !each.subject.empty() &&
        std::ranges::count(worst.subjects, each.subject) == 0)
      others.insert(each.subject);
  }
  std::string ending = others.empty() ? "" : fmt::format("; also {}", fmt::join(others, ", "));
  std::string text = worst.text();
  if (!others.empty() && text.size() + ending.size() > room)
    ending = fmt::format(" (+{} more)", others.size());
  if (worst.subjects.size() > 2 && text.size() + ending.size() > room)
    text = fmt::format("{} ports: {}", worst.subjects.size(), worst.first->cause);
  return cut_to(text, room - ending.size()) + ending;
}

std::vector<std::string> table_row(const observed_port& port) {
  const port_facts& facts = port.facts;
  const auto word = [&](std::string_view key) {
    return trait_named(key).of(facts).value_or(level{0, "-"}).word;
  };
  const auto rise = [&](bool of_flaps) {
    const std::optional<counter_rise> largest = largest_rise(port, of_flaps);
    return largest ? std::to_string(largest->recent) : "-";
  };
  const std::optional<double> gbps = loopback_gbps(port);
  return {facts.name(),
          facts.state,
          facts.network,
          word("rate"),
          word("mtu"),
          word("gid"),
          facts.pcie ? facts.pcie->shape : "-",
          word("firmware"),
          word("gpu-distance"),
          rise(true),
          rise(false),
          gbps ? fmt::format("{:.2f}", *gbps) : "-"};
}

std::string port_lines(const observation& seen) {
  std::vector<std::vector<std::string>> rows{{"Port", "State", "Network", "Gb/s", "MTU", "GID",
                                              "PCIe", "Firmware", "GPU", "Flaps", "Errors",
                                              "Loopback Gb/s"}};
  for (const observed_port& port : seen.ports) rows.push_back(table_row(port));
  std::vector<std::size_t> widths(rows.front().size());
  for (const std::vector<std::string>& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const std::vector<std::string>& cells : rows) {
    for (std::size_t i = 0; i + 1 < cells.size(); ++i)
      text += fmt::format("{:<{}}  ", cells[i], widths[i]);
    text += cells.back() + '\n';
  }
  return text;
}

verdict verdict_of_port(const check_result& result, const port_id& port) {
  verdict worst = verdict::ok;
  for (const finding& each : result.findings)
    if (each.port.covers(port)) worst = std::max(worst, each.weight);
  return worst;
}

report::json port_as_json(const check_result& result, const observed_port& port) {
  const port_facts& facts = port.facts;
  const auto word = [&](std::string_view key) {
    const std::optional<level> found = trait_named(key).of(facts);
    return found ? report::json(found->word) : report::json();
  };
  const auto rise = [&](bool of_flaps) {
    const std::optional<counter_rise> largest = largest_rise(port, of_flaps);
    return largest ? report::json(largest->recent) : report::json();
  };
  report::json counters = report::json::object();
  for (const counter_rise& each : port.rises) {
    if (each.recent != 0)
      counters[each.name] = {{"during_check", each.during_check}, {"recent", each.recent}};
  }
  return {{"device", facts.device},
          {"port", facts.number},
          {"verdict", json_word(verdict_of_port(result, facts.id()))},
          {"state", facts.state},
          {"network", facts.network},
          {"software", facts.software},
          {"rate_gbps", facts.rate_gbps},
          {"mtu_bytes", facts.mtu},
          {"gid", word("gid")},
          {"firmware", word("firmware")},
          {"pci_address", report::null_if_unset(facts.pci_address)},
          {"pcie_gbps", facts.pcie ? report::json(facts.pcie->gbps) : report::json()},
          {"gpu_pci_address", facts.gpu ? report::json(facts.gpu->pci_address) : report::json()},
          {"gpu_distance", word("gpu-distance")},
          {"flaps", rise(true)},
          {"errors", rise(false)},
          {"counter_rises", counters},
          {"loopback_gbps", report::or_null(loopback_gbps(port))}};
}

report::json finding_as_json(const finding& found) {
  return {{"verdict", json_word(found.weight)},
          {"topic", found.topic},
          {"device", report::null_if_unset(found.port.device)},
          {"port", found.port.number == 0 ? report::json() : report::json(found.port.number)},
          {"cause", found.cause},
          {"remedy", found.remedy}};
}

prometheus_file::labels labels_of(const port_id& port) {
  return {{"device", port.device}, {"port", port.number == 0 ? "" : std::to_string(port.number)}};
}

void add_port_samples(const observed_port& port, prometheus_file& file) {
  constexpr double bytes_per_gigabit = 1e9 / 8;
  const port_facts& facts = port.facts;
  const prometheus_file::labels labels = labels_of(facts.id());
  file.gauge("port_active", "1 if the port is active", labels, facts.active() ? 1 : 0);
  file.gauge("port_rate_bytes_per_second", "The port's nominal rate", labels,
             facts.rate_gbps * bytes_per_gigabit);
  file.gauge("port_mtu_bytes", "The port's active RDMA MTU", labels, facts.mtu);
  if (facts.pcie) {
    file.gauge("port_pcie_bytes_per_second", "The rate of the NIC's slowest PCIe link", labels,
               facts.pcie->gbps * bytes_per_gigabit);
  }
  if (const std::optional<double> gbps = loopback_gbps(port)) {
    file.gauge("port_loopback_bytes_per_second", "The bandwidth of the port's run to itself",
               labels, *gbps * bytes_per_gigabit);
  }
  if (const std::optional<counter_rise> flaps = largest_rise(port, true)) {
    file.gauge("port_recent_flaps", "How often the link went down within the window", labels,
               static_cast<double>(flaps->recent));
  }
  if (const std::optional<counter_rise> errors = largest_rise(port, false)) {
    file.gauge("port_recent_errors", "The largest rise of an error counter within the window",
               labels, static_cast<double>(errors->recent));
  }
}

}  // namespace

std::string headline(verdict given, std::string_view cause) {
  std::string line =
      to_printable(fmt::format("{}: {}", word_for(given, {"OK", "UNKNOWN", "BAD"}), cause));
  std::ranges::replace(line, '|', '?');  // Nagios takes what follows one for figures.
  return cut_to(line, headline_characters);
}

std::string headline(const check_result& result) {
  const verdict given = verdict_of(result.findings);
  if (given == verdict::ok) return headline(given, inventory(result.seen));
  const std::size_t room = headline_characters - headline(given, "").size();
  return headline(given, main_cause(result.findings, room));
}

std::string details(const check_result& result) {
  std::string text;
  for (const finding_group& group : grouped(result.findings)) {
    const finding& first = *group.first;
    text +=
        to_printable(fmt::format("{}: {}{}{}", word_for(first.weight, {"Note", "Untested", "Bad"}),
                                 group.text(), first.remedy.empty() ? "" : "; ", first.remedy)) +
        '\n';
  }
  const observation& seen = result.seen;
  if (!seen.ports.empty()) {
    text += fmt::format("{}{}\nFlaps and errors are those of {}.\n", text.empty() ? "" : "\n",
                        port_lines(seen),
                        seen.history_s ? fmt::format("the last {:.0f} s", *seen.history_s)
                                       : fmt::format("this check's {:.1f} s", seen.watched_s));
  }
  return '\n' + text;
}

std::string json_text(const check_result& result, const std::exception* problem) {
  const verdict given = problem != nullptr ? verdict::unknown : verdict_of(result.findings);
  std::optional<error> failed;
  if (problem != nullptr) {
    failed = detail::as_error(*problem);
  } else if (given != verdict::ok) {
    failed.emplace(given == verdict::bad ? failure::missed_limit : failure::run_failed,
                   grouped(result.findings).front().text(), result.findings.front().remedy);
  }
  utsname system{};
  ::uname(&system);
  const observation& seen = result.seen;
  report::json out = report::envelope("check", {process_start, failed ? &*failed : nullptr});
  out["host"] = system.nodename;
  out["verdict"] = json_word(given);
  out["summary"] = problem != nullptr ? headline(given, failed->cause()) : headline(result);
  report::json& findings = out["findings"] = report::json::array();
  for (const finding& each : result.findings) findings.push_back(finding_as_json(each));
  report::json& ports = out["ports"] = report::json::array();
  for (const observed_port& each : seen.ports) ports.push_back(port_as_json(result, each));
  if (problem != nullptr) return report::dump(out);
  out["gpus"] = seen.gpus.addresses;
  out["memlock_bytes"] = report::or_null(seen.memlock_bytes);
  out["loopback_memory"] = name(result.loopback);
  out["watched_s"] = seen.watched_s;
  out["history_s"] = report::or_null(seen.history_s);
  return report::dump(out);
}

void add_samples(const check_result& result, prometheus_file& file) {
  const observation& seen = result.seen;
  const auto add_verdict = [&](const port_id& port) {
    file.gauge("port_ok", "1 if the port passed the check", labels_of(port),
               verdict_of_port(result, port) == verdict::ok ? 1 : 0);
  };
  for (const observed_port& port : seen.ports) {
    add_verdict(port.facts.id());
    add_port_samples(port, file);
  }
  for (const finding& each : result.findings) {
    if (each.weight == verdict::ok) continue;
    if (!each.port.device.empty()) add_verdict(each.port);
    prometheus_file::labels labels = labels_of(each.port);
    labels.emplace_back("topic", each.topic);
    labels.emplace_back("verdict", json_word(each.weight));
    file.gauge("finding", "1 for each thing that is bad, or could not be tested", labels, 1);
  }
  const auto is_active = [](const observed_port& port) { return port.facts.active(); };
  file.gauge("active_ports", "The active ports among those that were checked", {},
             static_cast<double>(std::ranges::count_if(seen.ports, is_active)));
  file.gauge("gpus", "The GPUs that the drivers listed", {},
             static_cast<double>(seen.gpus.addresses.size()));
}

}  // namespace verbench::tools::check
