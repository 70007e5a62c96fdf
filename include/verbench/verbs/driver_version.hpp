#pragma once
// The versions of the kernel driver and of rdma-core, which results record.

#include <link.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// For example "mlx5_core", followed by the module's version if it has one, as vendors' modules do.
/// Empty for a software device.
inline std::string driver_of(const std::string& device_folder) {
  constexpr std::string_view key = "DRIVER=";
  const std::string events = read_sysfs(device_folder, "device/uevent").value_or("");
  if (!events.starts_with(key)) return {};
  const std::string name = events.substr(key.size(), events.find('\n') - key.size());
  const auto version = read_sysfs(device_folder, "device/driver/module/version");
  return version ? name + ' ' + *version : name;
}

/// For example "44.0". No call returns it, so it comes from the name libibverbs.so.1.14.44.0. Empty
/// if libibverbs is linked statically.
inline std::string rdma_core_release() {
  std::string loaded;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        if (std::string_view(library->dlpi_name).find("/libibverbs.so") == std::string_view::npos)
          return 0;
        *static_cast<std::string*>(found) = library->dlpi_name;
        return 1;
      },
      &loaded);
  std::error_code absent;
  std::string name = std::filesystem::canonical(loaded, absent).filename();
  for (int parts_before = 4; parts_before > 0; --parts_before) {
    const std::size_t dot = name.find('.');
    if (dot == std::string::npos) return {};
    name.erase(0, dot + 1);
  }
  return name;
}

}  // namespace verbench::detail
