#pragma once
// Loads the driver of a kind of GPU, and finds one of its GPUs.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/gpu/cuda.hpp>
#include <verbench/gpu/driver.hpp>
#include <verbench/gpu/hip.hpp>

namespace verbench::detail::gpu {

/// `kind` is `cuda` or `rocm`. This may take seconds, and any thread may call it at any time.
/// Throws `no_driver` if the library is not installed, and another `error` if it cannot be used.
inline std::shared_ptr<const driver> load_driver(memory_kind kind) {
  if (kind == memory_kind::cuda) return std::make_shared<cuda::driver>();
  return std::make_shared<hip::driver>();
}

/// The GPU at `pci_address`, in sysfs's spelling, or if that is empty the one with `ordinal`.
inline const device& find_device(const driver& loaded, std::optional<std::uint32_t> ordinal,
                                 std::string_view pci_address = {}) {
  std::string present;
  for (const device& each : loaded.devices) {
    if (pci_address.empty() ? each.ordinal == ordinal.value_or(0) : each.pci_address == pci_address)
      return each;
    present += fmt::format("{}{} ({}, {})", present.empty() ? "" : ", ", each.ordinal, each.name,
                           each.pci_address);
  }
  const std::string wanted =
      pci_address.empty() ? std::to_string(ordinal.value_or(0)) : "at " + to_printable(pci_address);
  throw_usage(fmt::format("there is no {} GPU {}{}", platform_name(loaded.kind), wanted,
                          loaded.kind == memory_kind::cuda ? cuda::describe_visible_devices()
                                                           : hip::describe_visible_devices()),
              "choose one of " + present);
}

}  // namespace verbench::detail::gpu
