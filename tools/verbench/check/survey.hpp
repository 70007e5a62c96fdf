#pragma once
// Asks the drivers about the devices. Each function may hang or crash, so it runs in a child.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "check/observation.hpp"
#include "common/forked_call.hpp"

namespace verbench::tools::check {

struct listed_device {
  std::string name;
  std::string pci_address{};
  bool is_virtual_function = false;
  bool has_virtual_functions = false;
  std::optional<setback> unusable{};  ///< Why libibverbs does not list it.
  static void fields(auto& m, auto visit) {
    visit(m.name, m.pci_address, m.is_virtual_function, m.has_virtual_functions, m.unusable);
  }
};

struct device_listing {
  static constexpr std::uint8_t kind = 1;
  std::string step{};
  std::optional<setback> problem{};
  std::vector<listed_device> devices{};  ///< One with no driver has its PCI address as its name.
  static void fields(auto& m, auto visit) { visit(m.step, m.problem, m.devices); }
};

struct device_survey {
  static constexpr std::uint8_t kind = 1;
  std::string step{};
  std::optional<setback> problem{};
  std::vector<port_facts> ports{};
  static void fields(auto& m, auto visit) { visit(m.step, m.problem, m.ports); }
};

void list_devices(device_listing& found, const announcer& start);

/// `gpus` are the PCI addresses of the GPUs that the drivers list.
void survey_device(const std::string& device, std::span<const std::string> gpus,
                   device_survey& found, const announcer& start);

}  // namespace verbench::tools::check
