#pragma once
// The integer and byte types in which the kernel's ABI and the NICs' formats are written.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace rig {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using byte_view = std::span<const u8>;
using byte_vector = std::vector<u8>;

inline constexpr u64 page_size = 4096;

/// Fields beyond the end of `bytes` are zero, as the kernel reads an older program's structure.
template <class T>
T load(byte_view bytes) {
  T value{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof value), reinterpret_cast<u8*>(&value));
  return value;
}

template <class T>
byte_view bytes_of(const T& value) {
  return {reinterpret_cast<const u8*>(&value), sizeof value};
}

/// Leaves out the fields that do not fit.
template <class T>
void store(std::span<u8> bytes, const T& value) {
  std::copy_n(bytes_of(value).begin(), std::min(bytes.size(), sizeof value), bytes.begin());
}

template <class T = u8>
T* pointer_to(u64 address) {
  return std::bit_cast<T*>(address);
}

inline u64 address_of(const void* pointer) { return std::bit_cast<u64>(pointer); }

}  // namespace rig
