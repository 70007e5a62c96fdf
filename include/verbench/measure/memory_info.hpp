#pragma once
// The memory that holds one side's messages, as a result records it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace verbench {

// These values travel in the control protocol: append, never renumber.

/// `device` is the caller's own device memory, of any vendor.
enum class memory_kind : std::uint8_t { host, cuda, rocm, device };

/// `pinned` is plain ibv_reg_mr on host pages, and `peer_memory` is the same call on a GPU's.
enum class registration_method : std::uint8_t {
  pinned,
  on_demand,
  peer_memory,
  dmabuf,
  data_direct
};

/// What lies between a GPU and a NIC, nearest first, in the words of `nvidia-smi topo -m`.
enum class pci_distance : std::uint8_t { pix, pxb, phb, node, sys, unknown };

namespace detail {
/// A newer peer may send a value that has no name here.
template <std::size_t Count>
constexpr std::string_view name_in(const std::array<std::string_view, Count>& names, auto value) {
  const auto index = static_cast<std::size_t>(value);
  return index < Count ? names.at(index) : "unknown";
}
}  // namespace detail

constexpr std::string_view name(memory_kind kind) {
  return detail::name_in<4>({"host", "cuda", "rocm", "device"}, kind);
}

constexpr std::string_view name(registration_method method) {
  return detail::name_in<5>({"pinned", "ODP", "peer memory", "dma-buf", "Data Direct"}, method);
}

constexpr std::string_view name(pci_distance distance) {
  return detail::name_in<5>({"PIX", "PXB", "PHB", "NODE", "SYS"}, distance);
}

/// One PCIe link between a GPU and a NIC.
struct gpu_link {
  std::string pci_address{};  ///< Of the function at its lower end.
  std::uint32_t lanes = 0;
  std::uint32_t max_lanes = 0;  ///< What that function could use.
  double gt_per_s = 0;
  double gbps = 0;  ///< After line coding, and before the overhead of packets.
};

/// The PCIe path between a GPU and a NIC. An empty optional means unknown.
struct gpu_path {
  pci_distance distance = pci_distance::unknown;
  bool virtual_machine = false;  ///< The tree and its links may then be made up.
  /// Whether ACS sends to the root what could stay within the switches. Only root can find out.
  std::optional<bool> acs_redirects{};
  std::string acs_bridge{};                ///< The PCI address of one bridge that does.
  std::optional<bool> ats{};               ///< Whether the NIC uses it. Only root can find out.
  std::optional<bool> iommu_translates{};  ///< The NIC's addresses.
  std::optional<std::uint64_t> bar1_bytes{};
  /// The link that carries least at its present width and its top speed. Load does not change it.
  std::optional<gpu_link> narrowest_link{};
  /// The link that carried least at the end of the run, at the speed that it had then.
  std::optional<gpu_link> loaded_link{};
};

struct memory_info {
  memory_kind kind = memory_kind::host;
  registration_method registration = registration_method::pinned;
  // The rest is empty for host memory.
  std::optional<std::uint32_t> ordinal{};  ///< The driver's number for the GPU.
  std::string gpu_name{};
  std::string pci_address{};  ///< In lower case, as in sysfs.
  std::string driver_version{};
  std::string allocation{};  ///< "device", or what stands in its place, such as "managed".
  gpu_path path{};
  /// Write latency: set if this side noticed each arrival by having its NIC read the last byte.
  /// The value is the time of one such read.
  std::optional<double> loopback_read_us{};

  [[nodiscard]] bool on_device() const { return kind != memory_kind::host; }
};

}  // namespace verbench
