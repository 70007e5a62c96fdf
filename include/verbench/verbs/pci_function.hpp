#pragma once
// A PCI function's place in the tree, and what its sysfs files say of it.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/verbs/pci.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

struct pci_function {
  std::string folder{};
  /// The PCI addresses from the root down: a root port, an upstream and a downstream port for each
  /// switch, and the function itself. Empty if sysfs has no such function.
  std::vector<std::string> route{};
  std::string model{};  ///< Equal for functions of one kind.
  std::optional<std::uint32_t> numa_node{};

  static pci_function in_folder(const std::string& own) {
    pci_function found{own,
                       {},
                       uevent_value(own, "PCI_ID="),
                       read_sysfs_number<std::uint32_t>(own, "numa_node")};  // -1 does not parse.
    for (std::string above = own; !above.empty(); above += "/..") {
      std::string address = pci_address_of(above);
      if (address.empty()) break;
      found.route.insert(found.route.begin(), std::move(address));
    }
    return found;
  }

  static pci_function at(std::string_view address, std::string_view sys = "/sys") {
    std::string own = fmt::format("{}/bus/pci/devices/{}", sys, address);
    // The partitions of an AMD GPU have function numbers that only its driver knows.
    if (!address.empty() && pci_address_of(own).empty()) own.back() = '0';
    return in_folder(own);
  }

  [[nodiscard]] bool known() const { return !route.empty(); }
  [[nodiscard]] std::string address() const { return known() ? route.back() : std::string(); }

  /// The folder of `route[level]`.
  [[nodiscard]] std::string folder_at(std::size_t level) const {
    std::string above = folder;
    while (++level < route.size()) above += "/..";
    return above;
  }

  /// The size of the window through which a NIC reaches a GPU's memory. It is the largest BAR,
  /// which NVIDIA numbers 1 and AMD 0.
  [[nodiscard]] std::optional<std::uint64_t> bar1_bytes() const {
    std::istringstream resources(read_sysfs(folder, "resource").value_or(""));
    std::optional<std::uint64_t> largest;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::uint64_t flags = 0;
    for (int bar = 0; bar < 6 && resources >> std::hex >> first >> last >> flags; ++bar) {
      if (last > first) largest = std::max(largest.value_or(0), last - first + 1);
    }
    return largest;
  }
};

/// The folders of all of the host's PCI functions, in the order of their addresses.
inline std::vector<std::string> pci_folders(std::string_view sys = "/sys") {
  std::vector<std::string> folders;
  std::error_code absent;
  for (const auto& entry :
       std::filesystem::directory_iterator(fmt::format("{}/bus/pci/devices", sys), absent))
    folders.push_back(entry.path());
  std::ranges::sort(folders);
  return folders;
}

/// Whether any of `bits` is set in the control register of the extended capability `id`, which for
/// ACS and ATS is at offset 6. Empty without root, to whom alone Linux shows more than the header.
inline std::optional<bool> capability_enables(const std::string& folder, std::uint32_t id,
                                              std::uint32_t bits) {
  constexpr std::size_t header_bytes = 64;
  constexpr std::size_t first_extended = 0x100;
  constexpr std::size_t most_capabilities = 480;  // A broken list may be a loop.
  const std::string config = read_sysfs(folder, "config").value_or("");
  if (config.size() <= header_bytes) return std::nullopt;
  const auto word_at = [&](std::size_t offset) {
    const auto byte = [&](std::size_t at) -> std::uint32_t {
      return static_cast<unsigned char>(config[at]);
    };
    return byte(offset) | (byte(offset + 1) << 8);
  };
  std::size_t at = first_extended;
  for (std::size_t seen = 0; seen < most_capabilities; ++seen) {
    if (at < first_extended || at + 8 > config.size()) break;
    if (word_at(at) == id) return (word_at(at + 6) & bits) != 0;
    at = (word_at(at + 2) >> 4) & ~3U;
  }
  return false;
}

}  // namespace verbench::detail
