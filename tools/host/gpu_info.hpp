#pragma once
// The host's GPUs, their distances from the NICs, and the path from each NIC to its nearest GPU.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/gpu/nearest.hpp>
#include <verbench/run/explain_gpu.hpp>

#include "host/gpu_probe.hpp"
#include "host/warning.hpp"

namespace verbench::tools {

struct gpu_info {
  memory_kind kind;
  std::string driver_version;
  detail::gpu::device device;
  detail::pci_function place;
  std::vector<pci_distance> distances{};  ///< From each of `gpu_survey::nics`.

  [[nodiscard]] std::string label() const {
    return fmt::format("{} GPU {}", detail::gpu::platform_name(kind), device.ordinal);
  }
};

/// A NIC, and the GPU of one vendor that `auto` takes for it.
struct gpu_pair {
  std::string nic;
  gpu_info gpu;
  gpu_path path;
  std::vector<tried_method> trials{};  ///< Empty if this pair was not tried.
  std::vector<warning> warnings{};
  std::vector<warning> notes{};  ///< What may be harmless.
};

struct gpu_survey {
  std::vector<std::string> nics;
  std::vector<gpu_info> gpus;
  std::vector<gpu_pair> pairs;
  std::vector<warning> warnings;
};

/// The addresses of the vendor's GPUs in sysfs. AMD's plain VGA class is left out, because a
/// server's console or a desktop's display has it too.
inline std::vector<std::string> gpus_in_sysfs(memory_kind kind) {
  const bool nvidia = kind == memory_kind::cuda;
  std::vector<std::string> addresses;
  for (const std::string& folder : detail::pci_folders()) {
    if (detail::read_sysfs(folder, "vendor") != (nvidia ? "0x10de" : "0x1002")) continue;
    const std::string type = detail::read_sysfs(folder, "class").value_or("");
    if (nvidia ? type.starts_with("0x03") : type.starts_with("0x0380") || type.starts_with("0x12"))
      addresses.push_back(folder.substr(folder.rfind('/') + 1));
  }
  return addresses;
}

/// A missing library is a problem only on a host that has the vendor's GPUs.
inline std::optional<warning> problem_of(memory_kind kind, const driver_report& report) {
  if (report.problem.empty()) return std::nullopt;
  if (report.trouble != driver_trouble::no_library && report.trouble != driver_trouble::no_gpu)
    return warning{report.problem, report.remedy};
  const std::vector<std::string> present = gpus_in_sysfs(kind);
  if (present.empty()) return std::nullopt;
  return warning{
      fmt::format("this host has {} at {}, but {}", present.size() == 1 ? "a GPU" : "GPUs",
                  fmt::join(present, ", "), report.problem),
      report.remedy};
}

inline gpu_pair pair_of(const detail::port& nic, const gpu_info& gpu, const driver_report& report) {
  gpu_pair pair{nic.device_name(), gpu, detail::path_between(nic, gpu.device.pci_address, false)};
  for (const detail::path_finding& found : detail::findings_of(pair.path, nic.rate().data_gbps))
    (found.certain ? pair.warnings : pair.notes).push_back({found.problem, found.remedy});
  for (const tried_method& trial : report.trials)
    if (trial.device == pair.nic) pair.trials.push_back(trial);
  const auto works = [](const tried_method& trial) { return trial.problem.empty(); };
  if (!pair.trials.empty() && std::ranges::none_of(pair.trials, works)) {
    pair.warnings.push_back({"the NIC cannot register this GPU's memory by any method",
                             "apply the remedy of one method"});
  }
  return pair;
}

/// Adds one vendor's GPUs.
inline void add_gpus(gpu_survey& survey, memory_kind kind, const driver_report& report,
                     std::span<const detail::port> nics) {
  if (const std::optional<warning> problem = problem_of(kind, report))
    survey.warnings.push_back(*problem);
  std::vector<detail::gpu::device> devices;
  const std::size_t first = survey.gpus.size();
  for (const listed_gpu& each : report.gpus) {
    devices.push_back({each.ordinal, each.name, each.pci_address});
    gpu_info found{kind, report.version, devices.back(),
                   detail::pci_function::at(each.pci_address)};
    for (const detail::port& nic : nics)
      found.distances.push_back(detail::distance_between(nic, each.pci_address, false));
    survey.gpus.push_back(found);
  }
  if (devices.empty()) return;
  for (const detail::port& nic : nics) {
    const auto nearest = &detail::nearest_gpu(nic, devices, false) - devices.data();
    survey.pairs.push_back(
        pair_of(nic, survey.gpus[first + static_cast<std::size_t>(nearest)], report));
  }
}

}  // namespace verbench::tools
