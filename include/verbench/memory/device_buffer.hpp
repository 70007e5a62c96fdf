#pragma once
// Device memory that the caller supplies.

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/gpu/library.hpp>
#include <verbench/memory/device_memory.hpp>
#include <verbench/memory/host_buffer.hpp>
#include <verbench/memory/opaque_buffer.hpp>
#include <verbench/os/pages.hpp>

namespace verbench::detail {

inline void check_device_memory(const device_memory& given) {
  const auto reject = [](const std::string& what, const std::string& remedy) {
    throw_usage("`allocate_device_memory` returned " + what, remedy);
  };
  if (!given.copy_in || !given.copy_out)
    reject(given.copy_in ? "no copy_out" : "no copy_in", "give both functions");
  if (given.address == 0 && !given.dmabuf_fd)
    reject("neither an address nor a dma-buf", "give at least one");
  if (given.dmabuf_fd && ::fcntl(*given.dmabuf_fd, F_GETFD) < 0) {
    reject(fmt::format("dmabuf_fd {}, which is not open", *given.dmabuf_fd),
           "keep it open until the owner is released");
  }
  // Atomics need 8 bytes, and messages that straddle cache lines would lower the figures.
  constexpr std::uint64_t alignment = 64;
  const std::string place =
      fmt::format("address {:#x} and dmabuf_offset {:#x}", given.address, given.dmabuf_offset);
  if (given.address % alignment != 0 || given.dmabuf_offset % alignment != 0)
    reject(place, fmt::format("make each a multiple of {}", alignment));
  if (given.address != 0 && given.dmabuf_fd &&
      given.address % page_bytes() != given.dmabuf_offset % page_bytes())
    reject(place, "they must have the same offset within a page");
}

class supplied_buffer final : public opaque_buffer {
 public:
  /// `reserved` holds the addresses of a dma-buf that has none of its own.
  supplied_buffer(device_memory given, range addresses, std::unique_ptr<buffer> reserved)
      : opaque_buffer(addresses, info_of(given), origin_of(given)),
        given_(std::move(given)),
        reserved_(std::move(reserved)) {
    clear(whole());
  }

  void clear(range part) const override {
    const std::vector<std::byte> zeros(std::min(part.size(), std::size_t{4} << 20));
    for (std::size_t done = 0; done < part.size(); done += zeros.size())
      copy_in(part.subspan(done, std::min(zeros.size(), part.size() - done)), zeros.data());
  }

 protected:
  void copy_in(range to, const std::byte* from) const override {
    given_.copy_in(offset_of(to), {from, to.size()});
  }

  void copy_out(std::byte* to, range from) const override {
    given_.copy_out(offset_of(from), {to, from.size()});
  }

 private:
  static memory_info info_of(const device_memory& given) {
    return {.kind = memory_kind::device,
            .gpu_name = to_printable(given.name),
            .pci_address = gpu::as_sysfs_address(given.pci_address),
            .allocation = "device"};
  }

  static origin origin_of(const device_memory& given) {
    origin from{given.name.empty() ? "device memory" : to_printable(given.name), {}};
    if (given.dmabuf_fd) from.methods.push_back(registration_method::dmabuf);
    if (given.address != 0) from.methods.push_back(registration_method::peer_memory);
    return from;
  }

  [[nodiscard]] std::size_t offset_of(range part) const {
    return static_cast<std::size_t>(part.data() - whole().data());
  }

  [[nodiscard]] gpu::dmabuf export_dmabuf() const override {
    return {given_.dmabuf_fd.value_or(-1), given_.dmabuf_offset, nullptr};
  }

  device_memory given_;
  std::unique_ptr<buffer> reserved_;
};

/// Zeroes the first `bytes` of `given`.
inline std::unique_ptr<buffer> device_buffer(device_memory given, std::size_t bytes) {
  check_device_memory(given);
  auto* start = std::bit_cast<std::byte*>(static_cast<std::uintptr_t>(given.address));
  std::unique_ptr<buffer> reserved;
  if (start == nullptr) {
    // WRs need addresses, and any will do. These belong to nothing else, and the CPU cannot use
    // them.
    const std::size_t in_page = given.dmabuf_offset % page_bytes();
    void* const pages =
        ::mmap(nullptr, in_page + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) fail_to("reserve addresses for a dma-buf");
    reserved = std::make_unique<mapped_buffer>(
        buffer::range(static_cast<std::byte*>(pages), in_page + bytes));
    start = reserved->whole().data() + in_page;
  }
  return std::make_unique<supplied_buffer>(std::move(given), buffer::range(start, bytes),
                                           std::move(reserved));
}

}  // namespace verbench::detail
