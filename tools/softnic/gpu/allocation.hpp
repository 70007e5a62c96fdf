#pragma once
// A block of memory that a stand-in GPU driver has allocated.

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#include "softnic/model/gpu_pages.hpp"

namespace softnic::gpu {

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

/// Anonymous memory. Throws std::bad_alloc.
class mapping {
 public:
  mapping(std::size_t bytes, int protection)
      : base_(::mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        bytes_(bytes) {
    if (base_ == MAP_FAILED) throw std::bad_alloc();
  }
  mapping(const mapping&) = delete;
  mapping& operator=(const mapping&) = delete;
  ~mapping() { ::munmap(base_, bytes_); }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(base_); }
  [[nodiscard]] std::uint64_t address() const { return reinterpret_cast<std::uintptr_t>(base_); }

 private:
  void* base_;
  std::size_t bytes_;
};

/// The CPU can touch managed and pinned memory.
enum class memory_type : std::uint8_t { device, managed, pinned };

/// Device memory has two mappings: the program's addresses allow no access, and the bytes are
/// elsewhere. Like a real allocation, it is a part of a larger block.
class allocation {
 public:
  /// The unit in which a GPU maps its memory for a NIC.
  static constexpr std::size_t gpu_page_bytes = 65536;

  allocation(memory_type of_type, std::uint32_t on_gpu, std::size_t bytes)
      : type(of_type),
        gpu(on_gpu),
        size(bytes),
        lead_(gpu_page_bytes + (bytes < large_bytes ? small_alignment : 0)),
        bytes_(block_bytes(), PROT_READ | PROT_WRITE),
        addresses_(block_bytes() + large_alignment, PROT_NONE) {
    std::memset(at(address()), 0xa5, size);
  }

  [[nodiscard]] std::uint64_t block_address() const {
    if (type != memory_type::device) return bytes_.address();
    return round_up(addresses_.address() + gpu_page_bytes, large_alignment) - gpu_page_bytes;
  }
  [[nodiscard]] std::size_t block_bytes() const { return round_up(lead_ + size, gpu_page_bytes); }
  [[nodiscard]] std::uint64_t address() const { return block_address() + lead_; }

  /// Whether the range is inside the allocation, once that is rounded outwards to `unit` bytes.
  [[nodiscard]] bool holds(std::uint64_t start, std::size_t length, std::size_t unit = 1) const {
    const std::uint64_t end = round_up(address() + size, unit);
    return start >= address() / unit * unit && start < end && length <= end - start;
  }

  /// Where the byte with this address really is.
  [[nodiscard]] std::byte* at(std::uint64_t start) const {
    return bytes_.data() + (start - block_address());
  }

  const memory_type type;
  const std::uint32_t gpu;
  const std::size_t size;
  bool is_synchronous = false;  ///< CUDA's SYNC_MEMOPS.
  std::size_t registrations = 0;

 private:
  static constexpr std::size_t large_bytes = 1 << 20;
  static constexpr std::size_t large_alignment = 2 << 20;
  static constexpr std::size_t small_alignment = 512;

  std::size_t lead_;
  mapping bytes_;
  mapping addresses_;
};

}  // namespace softnic::gpu
