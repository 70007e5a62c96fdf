#pragma once

#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstddef>
#include <memory>
#include <string>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

inline std::string describe_memlock_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : fmt::format("{} bytes", limit.rlim_cur);
}

/// Zeroed, page-aligned memory that a device may use.
class registered_memory {
 public:
  registered_memory(ibv_pd* pd, std::size_t bytes, unsigned access)
      : pages_(map(bytes), unmap{bytes}),
        region_(
            ibv_reg_mr_iova2(pd, data(), bytes, reinterpret_cast<std::uintptr_t>(data()), access)) {
    if (region_) return;
    const std::string reason = describe_errno(errno);
    fail(fmt::format("cannot register {} bytes with {}: {} (the memlock limit is {})", bytes,
                     ibv_get_device_name(pd->context->device), reason, describe_memlock_limit()),
         "raise the limit (ulimit -l, LimitMEMLOCK=, or IPC_LOCK in a container), or lower -s or "
         "-q");
  }

  [[nodiscard]] std::byte* data() const { return pages_.get(); }
  /// A null region has no address: it takes requests, and the device discards their data.
  [[nodiscard]] bool is_null() const { return region_->addr == nullptr; }
  [[nodiscard]] std::uint32_t lkey() const { return region_->lkey; }
  [[nodiscard]] std::uint32_t rkey() const { return region_->rkey; }

 private:
  struct unmap {
    std::size_t bytes;
    void operator()(std::byte* pages) const noexcept { ::munmap(pages, bytes); }
  };

  static std::byte* map(std::size_t bytes) {
    void* pages =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
      const std::string reason = describe_errno(errno);
      fail(fmt::format("cannot allocate {} bytes: {}", bytes, reason), "lower -s or -q");
    }
    // If the application forks, copy-on-write must not move pages from under the device.
    ::madvise(pages, bytes, MADV_DONTFORK);
    return static_cast<std::byte*>(pages);
  }

  std::unique_ptr<std::byte, unmap> pages_;
  owned<ibv_mr> region_;
};

}  // namespace verbench::detail
