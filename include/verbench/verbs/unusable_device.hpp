#pragma once
// Why libibverbs does not offer a device that the kernel has.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

inline std::vector<std::string> devices_of_kernel() { return names_in("/sys/class/infiniband"); }

inline bool kernel_has(const std::string& device) {
  const std::vector<std::string> known = devices_of_kernel();
  return std::ranges::find(known, device) != known.end();
}

/// Why this process cannot use the device's /dev/infiniband/uverbs* node. Empty if it can.
inline std::optional<error> trouble_with_node(const std::string& device) {
  const std::filesystem::path folder = "/sys/class/infiniband_verbs";
  const std::vector<std::string> entries = names_in(folder);
  const auto own = std::ranges::find_if(entries, [&](const std::string& entry) {
    std::string name;
    return std::ifstream(folder / entry / "ibdev") >> name && name == device;
  });
  const auto trouble = [&](const std::string& cause, const std::string& remedy) {
    return error(failure::run_failed, fmt::format("the kernel has {}, but {}", device, cause),
                 remedy);
  };
  if (own == entries.end()) return trouble("offers no verbs interface to it", "load ib_uverbs");
  const std::string node = "/dev/infiniband/" + *own;
  if (::access(node.c_str(), R_OK | W_OK) == 0) return std::nullopt;
  const int code = errno;
  if (code == ENOENT) {
    return trouble(fmt::format("its device node {} is missing", node),
                   "give the container that device, or run udevadm trigger on a host");
  }
  return trouble(fmt::format("its device node {} cannot be opened: {}", node, describe_errno(code)),
                 "give this user the right to read and write it, which rdma-core's udev rules do");
}

/// For a device that libibverbs does not list.
inline error why_not_listed(const std::string& device) {
  return trouble_with_node(device).value_or(
      error(failure::run_failed,
            fmt::format("the kernel has {} and its device node is in order, but libibverbs has no "
                        "provider for it",
                        device),
            "install ibverbs-providers or the vendor's library, and see /etc/libibverbs.d"));
}

}  // namespace verbench::detail
