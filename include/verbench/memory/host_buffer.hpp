#pragma once
// Host memory from mmap, in ordinary or huge pages.

#include <sys/mman.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/memory/buffer.hpp>
#include <verbench/os/available_memory.hpp>
#include <verbench/os/pages.hpp>

namespace verbench::detail {

class mapped_buffer final : public buffer {
 public:
  /// Returns null, with errno, on failure.
  static std::unique_ptr<buffer> map(std::size_t bytes, int flags, int fd = -1,
                                     std::uint64_t offset = 0) {
    void* const start =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
    if (start == MAP_FAILED) return nullptr;
    // If the application forks, copy-on-write must not move pages from under the NIC.
    ::madvise(start, bytes, MADV_DONTFORK);
    return std::make_unique<mapped_buffer>(range(static_cast<std::byte*>(start), bytes));
  }

  explicit mapped_buffer(range mapping) : buffer(mapping) {}
  ~mapped_buffer() override { ::munmap(whole().data(), whole().size()); }
};

inline std::unique_ptr<buffer> host_buffer(std::size_t bytes) {
  if (auto made = mapped_buffer::map(bytes, MAP_PRIVATE | MAP_ANONYMOUS)) return made;
  const int code = errno;
  fail_to(fmt::format("allocate {} bytes", bytes), code, "lower `size` or `queue_pairs`");
}

/// Prefers pages of 2 MiB, which waste least. vm.nr_hugepages reserves pages of the default size,
/// which is 512 MiB on Arm with 64 KiB pages, and 1 GiB on a host that was booted so.
inline std::unique_ptr<buffer> huge_page_buffer(std::size_t bytes,
                                                const std::filesystem::path& root = "/") {
  const auto map_pages_of = [&](std::size_t page) {
    const int size_flag = std::countr_zero(page) << MAP_HUGE_SHIFT;
    return mapped_buffer::map(round_up(bytes, page),
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | size_flag);
  };
  constexpr std::size_t preferred = std::size_t{2} << 20;
  if (auto made = map_pages_of(preferred)) return made;
  const std::size_t page = read_meminfo(root, "Hugepagesize:").value_or(preferred);
  if (auto made = map_pages_of(page)) return made;
  const int code = errno;
  throw_unsupported(fmt::format("`huge_pages` needs {} free pages of {} MiB: {}",
                                round_up(bytes, page) / page, page >> 20, describe_errno(code)),
                    "reserve them with sysctl vm.nr_hugepages");
}

}  // namespace verbench::detail
