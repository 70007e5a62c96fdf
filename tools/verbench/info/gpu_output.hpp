#pragma once
// The GPUs' part of the text and the JSON of verbench info.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <verbench/report/json.hpp>

#include "host/gpu_info.hpp"
#include "host/warning.hpp"

namespace verbench::tools {

inline std::string as_text(const gpu_info& gpu) {
  std::string text = fmt::format("{}: {}", gpu.label(), gpu.device.name);
  if (!gpu.device.pci_address.empty()) text += ", " + gpu.device.pci_address;
  if (gpu.place.numa_node) text += fmt::format(", NUMA node {}", *gpu.place.numa_node);
  if (const auto bytes = gpu.place.bar1_bytes()) text += fmt::format(", BAR1 {} MiB", *bytes >> 20);
  return fmt::format("{}, {} {}\n", text, detail::gpu::platform_name(gpu.kind), gpu.driver_version);
}

inline std::string distance_table(const gpu_survey& survey) {
  const auto line = [&](const std::string& head, const auto& cell) {
    std::string text = fmt::format("{:<11}", head);
    for (std::size_t nic = 0; nic < survey.nics.size(); ++nic)
      text += fmt::format("  {:<{}}", cell(nic), std::max<std::size_t>(survey.nics[nic].size(), 7));
    return text.erase(text.find_last_not_of(' ') + 1) + '\n';
  };
  std::string text = line("Distance", [&](std::size_t nic) { return survey.nics[nic]; });
  for (const gpu_info& gpu : survey.gpus)
    text += line(gpu.label(), [&](std::size_t nic) { return name(gpu.distances[nic]); });
  return text;
}

inline std::string as_text(const gpu_pair& pair) {
  const gpu_path& path = pair.path;
  std::string text =
      fmt::format("{} and its nearest, {}: {}{}\n", pair.nic, pair.gpu.label(), name(path.distance),
                  path.virtual_machine ? ", as a virtual machine shows it" : "");
  const auto add = [&](std::string_view label, std::string_view value) {
    text += fmt::format("  {:<13}{}\n", label, value);
  };
  const auto state = [](std::optional<bool> on, const char* yes, const char* no) {
    if (!on) return "unknown, needs root";
    return *on ? yes : no;
  };
  if (const auto& link = path.narrowest_link)
    add("PCIe", fmt::format("{:g} GT/s x{}, {:.0f} Gb/s", link->gt_per_s, link->lanes, link->gbps));
  if (path.distance <= pci_distance::pxb) add("ACS", state(path.acs_redirects, "redirects", "off"));
  if (path.distance != pci_distance::unknown) {
    add("ATS", state(path.ats, "on", "off"));
    add("IOMMU", state(path.iommu_translates, "translates", "off or in pass-through"));
  }
  for (const tried_method& trial : pair.trials) {
    add(name(trial.method), trial.problem.empty()
                                ? "works"
                                : fmt::format("fails because {}; {}", trial.problem, trial.remedy));
  }
  if (pair.trials.empty()) add("Registration", "not tried");
  return text + as_text(pair.warnings, "  Warning") + as_text(pair.notes, "  Note");
}

/// Each part ends with an empty line.
inline std::string as_text(const gpu_survey& survey) {
  if (survey.gpus.empty()) return {};
  std::string text;
  for (const gpu_info& gpu : survey.gpus) text += as_text(gpu);
  text += '\n';
  if (!survey.nics.empty()) text += distance_table(survey) + '\n';
  for (const gpu_pair& pair : survey.pairs) text += as_text(pair) + '\n';
  return text;
}

inline report::json gpus_as_json(const gpu_survey& survey) {
  report::json list = report::json::array();
  for (const gpu_info& gpu : survey.gpus) {
    report::json& out = list.emplace_back();
    out["kind"] = name(gpu.kind);
    out["gpu"] = gpu.device.ordinal;
    out["gpu_name"] = gpu.device.name;
    out["pci_address"] = report::null_if_unset(gpu.device.pci_address);
    out["driver"] = gpu.driver_version;
    out["numa_node"] = report::or_null(gpu.place.numa_node);
    out["bar1_bytes"] = report::or_null(gpu.place.bar1_bytes());
    report::json& distances = out["distances"] = report::json::object();
    for (std::size_t nic = 0; nic < survey.nics.size(); ++nic) {
      const pci_distance distance = gpu.distances[nic];
      distances[survey.nics[nic]] =
          distance == pci_distance::unknown ? report::json() : report::json(name(distance));
    }
  }
  return list;
}

inline report::json pairs_as_json(const gpu_survey& survey) {
  report::json list = report::json::array();
  for (const gpu_pair& pair : survey.pairs) {
    report::json& out = list.emplace_back();
    out["device"] = pair.nic;
    out["kind"] = name(pair.gpu.kind);
    out["gpu"] = pair.gpu.device.ordinal;
    out["path"] = detail::to_object(pair.path);
    report::json& methods = out["registration"];
    for (const tried_method& trial : pair.trials) {
      report::json& method = methods[std::string(name(trial.method))];
      method["works"] = trial.problem.empty();
      method["problem"] = report::null_if_unset(trial.problem);
      method["remedy"] = report::null_if_unset(trial.remedy);
    }
    out["warnings"] = as_json(pair.warnings);
    out["notes"] = as_json(pair.notes);
  }
  return list;
}

}  // namespace verbench::tools
