#include "check/gpus.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace verbench::tools::check {
namespace {

void add_driver_problem(observed_gpus& gpus, const driver_report& report, std::size_t on_bus) {
  const bool is_fault = report.trouble == driver_trouble::failure;
  // A host without the vendor's GPUs needs no library that works.
  if (on_bus == 0 && !is_fault && report.trouble != driver_trouble::shortage) return;
  const warning unseen{
      fmt::format("the bus has {} GPU{}, but {}", on_bus, on_bus == 1 ? "" : "s", report.problem),
      report.remedy};
  if (report.trouble == driver_trouble::no_library) {
    gpus.out_of_reach.push_back(unseen);
  } else if (report.trouble == driver_trouble::no_gpu) {
    gpus.unlisted = unseen;
  } else {
    gpus.setbacks.push_back({is_fault, report.problem, report.remedy});
  }
}

}  // namespace

void add_driver_report(observed_gpus& gpus, memory_kind kind, const driver_report& report,
                       std::size_t on_bus) {
  const std::vector<std::string> of_other_driver = gpus.addresses;
  for (const listed_gpu& each : report.gpus) {
    if (std::ranges::count(of_other_driver, each.pci_address) == 0)
      gpus.addresses.push_back(each.pci_address);
  }
  if (!report.problem.empty()) add_driver_problem(gpus, report, on_bus);
  if (report.gpus.empty() || on_bus <= report.gpus.size()) return;
  gpus.unlisted = {fmt::format("{}'s driver lists {} of the {} GPUs on the bus",
                               detail::gpu::platform_name(kind), report.gpus.size(), on_bus),
                   "a cgroup may hide the rest, and --gpus makes this a failure"};
}

}  // namespace verbench::tools::check
