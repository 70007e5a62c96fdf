#pragma once
// Device memory of any vendor, which a caller supplies through `options::allocate_device_memory`.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace verbench {

/// One allocation, which the CPU never touches. Give its address, its dma-buf, or both. The address
/// and the offset are multiples of 64, and if there are both they are equal modulo the page size.
struct device_memory {
  std::uint64_t address = 0;        ///< For peer memory. 0 if it has none.
  std::optional<int> dmabuf_fd{};   ///< Tried before `address`. verbench never closes it.
  std::uint64_t dmabuf_offset = 0;  ///< Where the allocation starts in the dma-buf.

  // Each copy has finished when it returns, and may throw. No timed loop calls them.
  std::function<void(std::size_t offset, std::span<const std::byte> from)> copy_in{};
  std::function<void(std::size_t offset, std::span<std::byte> to)> copy_out{};

  std::shared_ptr<void> owner{};  ///< Released after the memory is deregistered.
  std::string name{};             ///< The device's, for the result.
  std::string pci_address{};      ///< Such as "0000:3b:00.0". It lets a slow result be explained.
};

}  // namespace verbench
