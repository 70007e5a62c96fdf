#pragma once
// Where the stand-in GPUs are on the PCI bus.

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>

namespace softnic {

inline constexpr std::uint32_t max_gpus = 8;

/// The four buses below each GPU's are free, for a root port, a switch and a NIC. Every number has
/// a letter in it, because CUDA gives addresses in upper case and sysfs in lower case.
constexpr std::uint32_t gpu_bus(std::uint32_t gpu) { return 0x1a + (0x10 * gpu); }

/// As in sysfs: "0000:1a:00.0".
inline std::string gpu_pci_address(std::uint32_t gpu) {
  std::array<char, 24> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "0000:%02x:00.0", gpu_bus(gpu)));
  return text.data();
}

}  // namespace softnic
