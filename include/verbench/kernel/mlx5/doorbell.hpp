#pragma once
// The barriers and device stores that hand WQEs to an mlx5 NIC. The barriers are rdma-core's.

#include <endian.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace verbench::detail::mlx5 {

/// A send queue is a ring of blocks. A WQE starts on a block, and takes one or more.
inline constexpr std::uint32_t block_bytes = 64;

#ifdef __x86_64__

inline constexpr bool cpu_is_supported = true;

inline void order_stores_to_memory() noexcept { asm volatile("" ::: "memory"); }
inline void order_loads_from_memory() noexcept { asm volatile("lfence" ::: "memory"); }
inline void flush_stores() noexcept { asm volatile("sfence" ::: "memory"); }

inline void copy_block_to_device(std::uintptr_t device, const std::byte* block) noexcept {
  using vector [[gnu::vector_size(16), gnu::may_alias]] = long long;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
  auto* const to = reinterpret_cast<volatile vector*>(device);
  const auto* const from = reinterpret_cast<const vector*>(block);
  to[0] = from[0];
  to[1] = from[1];
  to[2] = from[2];
  to[3] = from[3];
}

#elif defined(__AARCH64EL__)

inline constexpr bool cpu_is_supported = true;

inline void order_stores_to_memory() noexcept { asm volatile("dmb oshst" ::: "memory"); }
inline void order_loads_from_memory() noexcept { asm volatile("dmb oshld" ::: "memory"); }
inline void flush_stores() noexcept { asm volatile("dsb st" ::: "memory"); }

/// One store instruction, so that the block reaches PCIe as one write.
inline void copy_block_to_device(std::uintptr_t device, const std::byte* block) noexcept {
  asm volatile("ld1 {v0.2d-v3.2d}, [%1]\n\tst1 {v0.2d-v3.2d}, [%0]"
               :
               : "r"(device), "r"(block)
               : "v0", "v1", "v2", "v3", "memory");
}

#else

/// Set-up refuses direct posting here, so the functions below only let the loops compile.
inline constexpr bool cpu_is_supported = false;

inline void order_stores_to_memory() noexcept { __builtin_trap(); }
inline void order_loads_from_memory() noexcept { __builtin_trap(); }
inline void flush_stores() noexcept { __builtin_trap(); }
inline void copy_block_to_device(std::uintptr_t, const std::byte*) noexcept { __builtin_trap(); }

#endif

/// Stores a field of a WQE. The NIC reads every field as big-endian.
template <class Field>
void put(std::byte* at, Field value) noexcept {
  if constexpr (sizeof value == 2) value = htobe16(value);
  if constexpr (sizeof value == 4) value = htobe32(value);
  if constexpr (sizeof value == 8) value = htobe64(value);
  std::memcpy(at, &value, sizeof value);
}

/// A word of host memory from which the NIC reads how far software has come in one ring.
class doorbell_record {
 public:
  doorbell_record() = default;
  explicit doorbell_record(volatile std::uint32_t* word) noexcept : word_(word) {}

  /// Call this after writing WQEs. The NIC counts them in 16 bits.
  void set_produced(std::uint32_t count) const noexcept {
    order_stores_to_memory();
    *word_ = htobe32(count & 0xffff);
  }

  /// Call this after reading CQEs. The NIC counts them in 24 bits.
  void set_consumed(std::uint32_t count) const noexcept {
    std::atomic_signal_fence(std::memory_order_release);
    *word_ = htobe32(count & 0xffffff);
  }

 private:
  volatile std::uint32_t* word_ = nullptr;
};

/// A BlueFlame register, in the NIC's write-combining memory. It has two halves, which are used in
/// turn, so all the QPs that share a register must share this object too.
struct blueflame_register {
  std::uintptr_t next_half = 0;
  std::uintptr_t flip = 0;       ///< The two halves' addresses differ in these bits.
  std::uint32_t half_bytes = 0;  ///< The largest WQE that it takes whole. 0 without BlueFlame.

  /// A doorbell is the first 8 bytes of the last WQE. The NIC then fetches the WQEs by DMA.
  void write_doorbell(const std::byte* wqe) const noexcept {
    std::uint64_t first_bytes = 0;
    std::memcpy(&first_bytes, wqe, sizeof first_bytes);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address came from a pointer
    *reinterpret_cast<volatile std::uint64_t*>(next_half) = first_bytes;
  }
};

}  // namespace verbench::detail::mlx5
