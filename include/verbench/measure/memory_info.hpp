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

/// The PCIe path between a GPU and a NIC.
struct gpu_path {
  pci_distance distance = pci_distance::unknown;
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
