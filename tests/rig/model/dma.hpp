#pragma once
// The NIC's access to the memory of any process on the fabric, and its checks of keys.

#include <sys/uio.h>

#include <optional>

#include "fabric.hpp"

namespace rig {

/// False if the process is gone.
inline bool dma_read(pid_t owner, u64 address, std::span<u8> into) {
  const iovec here{into.data(), into.size()};
  const iovec there{pointer_to(address), into.size()};
  return ::process_vm_readv(owner, &here, 1, &there, 1, 0) == std::ssize(into);
}

template <class T>
std::optional<T> dma_read(pid_t owner, u64 address) {
  std::array<u8, sizeof(T)> bytes{};
  if (!dma_read(owner, address, bytes)) return std::nullopt;
  return load<T>(bytes);
}

/// Writes `last`, a part of `bytes`, after the rest, because a program may be polling it.
inline bool dma_write(pid_t owner, u64 address, byte_view bytes, byte_view last) {
  const auto before = static_cast<std::size_t>(last.data() - bytes.data());
  const std::array parts{bytes.first(before), bytes.subspan(before + last.size()), last};
  std::array<iovec, 3> here{};
  std::array<iovec, 3> there{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const u64 source = address_of(parts.at(i).data());
    here.at(i) = {pointer_to(source), parts.at(i).size()};
    there.at(i) = {pointer_to(address + (source - address_of(bytes.data()))), parts.at(i).size()};
  }
  return ::process_vm_writev(owner, here.data(), 3, there.data(), 3, 0) == std::ssize(bytes);
}

inline bool dma_write(pid_t owner, u64 address, byte_view bytes) {
  return dma_write(owner, address, bytes, bytes.last(std::min<std::size_t>(bytes.size(), 8)));
}

/// A range of registered memory, as a WQE names it.
struct sge {
  u64 address = 0;
  u32 length = 0;
  u32 key = 0;
};
using sge_list = std::vector<sge>;

inline u64 total_length(const sge_list& list) {
  u64 total = 0;
  for (const sge& entry : list) total += entry.length;
  return total;
}

/// A key's low byte is constant, so that a number that is not a key seldom passes for one.
inline constexpr u32 key_tag = 0x5a;
inline u32 key_of(const memory_region& mr) { return mr.handle << 8 | key_tag; }

/// The address of `range` in its owner, if its key gives this PD that access.
inline std::optional<u64> translate(u32 pd, const sge& range, u32 access) {
  const u32 handle = (range.key & 0xff) == key_tag ? range.key >> 8 : 0;
  const memory_region* const mr = fabric().mrs.find(handle);
  const char* problem = nullptr;
  if (mr == nullptr) {
    // A peer that is ending its run may deregister memory that is still being written.
    if (fabric().mrs.was_destroyed(handle)) return std::nullopt;
    problem = "no MR has that key";
  } else if (mr->pd != pd) {
    problem = "the MR is in another PD";
  } else if ((mr->access & access) != access) {
    problem = "the MR does not allow that access";
  } else if (range.address < mr->iova || range.length > mr->length ||
             range.address - mr->iova > mr->length - range.length) {
    problem = "they are outside the MR";
  } else {
    return mr->address + (range.address - mr->iova);
  }
  violation("bad-key", "{} bytes at {:#x} with key {:#x}: {}", range.length, range.address,
            range.key, problem);
  return std::nullopt;
}

inline std::optional<byte_vector> gather(pid_t owner, u32 pd, const sge_list& list, u32 access) {
  byte_vector bytes;
  for (const sge& entry : list) {
    if (entry.length == 0) continue;
    const std::optional<u64> address = translate(pd, entry, access);
    if (!address) return std::nullopt;
    bytes.resize(bytes.size() + entry.length);
    if (!dma_read(owner, *address, std::span(bytes).last(entry.length))) return std::nullopt;
  }
  return bytes;
}

/// `list` must have room for `bytes`.
inline bool scatter(pid_t owner, u32 pd, const sge_list& list, u32 access, byte_view bytes) {
  for (sge entry : list) {
    entry.length = static_cast<u32>(std::min<u64>(entry.length, bytes.size()));
    if (entry.length == 0) continue;
    const std::optional<u64> address = translate(pd, entry, access);
    if (!address || !dma_write(owner, *address, bytes.first(entry.length))) return false;
    bytes = bytes.subspan(entry.length);
  }
  return true;
}

}  // namespace rig
