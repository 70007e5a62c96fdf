#pragma once
// Host memory from mmap, in ordinary or huge pages.

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/memory/buffer.hpp>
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

inline std::unique_ptr<buffer> huge_page_buffer(std::size_t bytes) {
  constexpr int page_bits = 21;  // 2 MiB
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | (page_bits << MAP_HUGE_SHIFT);
  bytes = round_up(bytes, 1 << page_bits);
  if (auto made = mapped_buffer::map(bytes, flags)) return made;
  const int code = errno;
  throw_unsupported(fmt::format("`huge_pages` needs {} free pages of 2 MiB: {}", bytes >> page_bits,
                                describe_errno(code)),
                    "reserve them with sysctl vm.nr_hugepages");
}

}  // namespace verbench::detail
