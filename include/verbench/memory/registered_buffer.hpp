#pragma once

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>
#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

inline std::uint32_t page_bytes() { return static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE)); }

inline std::uint32_t cache_line_bytes() {
  return static_cast<std::uint32_t>(std::max(::sysconf(_SC_LEVEL1_DCACHE_LINESIZE), 64L));
}

inline std::string describe_memlock_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : fmt::format("{} bytes", limit.rlim_cur);
}

struct page_source {
  bool huge = false;
  std::string file{};  ///< Its bytes from `offset` on are overwritten.
  std::uint64_t offset = 0;
  std::pmr::memory_resource* allocator = nullptr;
};

/// Zeroed, page-aligned memory.
class pages {
 public:
  pages(std::size_t bytes, const page_source& source) {
    if (source.allocator != nullptr) {
      mapping_ = borrow(bytes, *source.allocator);
      return;
    }
    mapping_ = source.file.empty() ? map_anonymous(bytes, source.huge) : map_file(bytes, source);
    // If the application forks, copy-on-write must not move pages from under the device.
    ::madvise(data(), mapping_.get_deleter().bytes, MADV_DONTFORK);
  }

  [[nodiscard]] std::byte* data() const { return mapping_.get(); }

 private:
  struct unmap {
    std::size_t bytes;
    std::pmr::memory_resource* allocator;
    void operator()(std::byte* start) const noexcept {
      if (allocator != nullptr) return allocator->deallocate(start, bytes, page_bytes());
      ::munmap(start, bytes);
    }
  };
  using mapping = std::unique_ptr<std::byte, unmap>;

  /// Null, with errno, on failure.
  static mapping map(std::size_t bytes, int flags, int fd = -1, std::uint64_t offset = 0) {
    void* start =
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, static_cast<off_t>(offset));
    return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), unmap{bytes, nullptr}};
  }

  static mapping borrow(std::size_t bytes, std::pmr::memory_resource& allocator) try {
    mapping made(static_cast<std::byte*>(allocator.allocate(bytes, page_bytes())),
                 unmap{bytes, &allocator});
    std::memset(made.get(), 0, bytes);
    return made;
  } catch (const std::bad_alloc&) {
    throw_failure(fmt::format("the allocator has no {} bytes", bytes), "lower -s or -q");
  }

  static mapping map_anonymous(std::size_t bytes, bool huge) {
    constexpr int two_mebibyte_pages = MAP_HUGETLB | (21 << MAP_HUGE_SHIFT);
    constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    if (huge) bytes = round_up(bytes, 1 << 21);
    if (mapping made = map(bytes, huge ? anonymous | two_mebibyte_pages : anonymous)) return made;
    const int code = errno;
    if (huge) {
      throw_unsupported(fmt::format("--use_hugepages needs {} free pages of 2 MiB: {}", bytes >> 21,
                                    describe_errno(code)),
                        "reserve them with sysctl vm.nr_hugepages");
    }
    fail_to(fmt::format("allocate {} bytes", bytes), code, "lower -s or -q");
  }

  /// A store into a hole of a file raises SIGBUS if its file system is full.
  static bool fill_holes(const descriptor& file, std::uint64_t offset, const mapping& made) {
    constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, from Linux 5.14 on.
    const std::size_t bytes = made.get_deleter().bytes;
    if (::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                    static_cast<off_t>(bytes)) == 0)
      return true;
    if (errno == ENOSPC || errno == EDQUOT) return false;
    // Some file systems reserve nothing. A device's memory fails both calls, and has no holes.
    return ::madvise(made.get(), bytes, populate_for_writing) == 0 || errno != EFAULT;
  }

  static mapping map_file(std::size_t bytes, const page_source& source) {
    const std::string what = fmt::format("--mmap '{}'", to_printable(source.file));
    const descriptor file(::open(source.file.c_str(), O_RDWR | O_CLOEXEC));
    struct stat found{};
    if (!file || ::fstat(file.get(), &found) != 0) {
      const int code = errno;
      fail_if_short_to("open " + what, code);
      throw_usage(fmt::format("{} cannot be opened: {}", what, describe_errno(code)));
    }
    if (S_ISREG(found.st_mode) &&
        static_cast<std::uint64_t>(found.st_size) < source.offset + bytes) {
      throw_usage(fmt::format("{} has only {} bytes", what, found.st_size),
                  fmt::format("this run needs {}", source.offset + bytes));
    }
    mapping made = map(bytes, MAP_SHARED, file.get(), source.offset);
    if (!made) {
      const int code = errno;
      fail_if_short_to(fmt::format("map {} bytes of {}", bytes, what), code);
      throw_usage(fmt::format("{} cannot be mapped: {}", what, describe_errno(code)),
                  "--mmap-offset must be a multiple of the page size");
    }
    if (S_ISREG(found.st_mode) && !fill_holes(file, source.offset, made)) {
      throw shortage(fmt::format("{} has holes, and its file system has no space left for the {} "
                                 "bytes that this run needs",
                                 what, bytes),
                     "free some space or quota there, use another file, or lower -s or -q");
    }
    std::memset(made.get(), 0, bytes);
    return made;
  }

  mapping mapping_;
};

/// Pages that a device may use, as one region or as several of equal size.
class registered_memory {
 public:
  registered_memory(ibv_pd* pd, std::size_t bytes, unsigned access, const page_source& source = {},
                    std::size_t regions = 1)
      : pages_(bytes, source), region_bytes_(bytes / regions) {
    for (std::byte* start = data(); regions_.size() < regions; start += region_bytes_) {
      regions_.emplace_back(ibv_reg_mr_iova2(pd, start, region_bytes_,
                                             reinterpret_cast<std::uintptr_t>(start), access));
      if (regions_.back()) continue;
      const std::string reason = describe_errno(errno);
      throw_failure(
          fmt::format("cannot register {} bytes with {}: {} (the memlock limit is {})", bytes,
                      ibv_get_device_name(pd->context->device), reason, describe_memlock_limit()),
          "raise the limit (ulimit -l, LimitMEMLOCK=, or IPC_LOCK in a container), or lower -s or "
          "-q");
    }
  }

  [[nodiscard]] std::byte* data() const { return pages_.data(); }
  /// A null region has no address: it takes requests, and the device discards their data.
  [[nodiscard]] bool is_null() const { return regions_.front()->addr == nullptr; }
  [[nodiscard]] std::uint32_t lkey(std::size_t offset = 0) const { return at(offset).lkey; }
  [[nodiscard]] std::uint32_t rkey(std::size_t offset = 0) const { return at(offset).rkey; }

 private:
  [[nodiscard]] const ibv_mr& at(std::size_t offset) const {
    return *regions_[offset / region_bytes_];
  }

  pages pages_;
  std::size_t region_bytes_;
  std::vector<owned<ibv_mr>> regions_;
};

}  // namespace verbench::detail
