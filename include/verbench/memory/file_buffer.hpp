#pragma once
// Memory that is a mapped file or device.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>

#include <fmt/format.h>

#include <verbench/memory/host_buffer.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// False if the file system is full. A store into a hole of the file would then raise SIGBUS.
inline bool fill_holes(const descriptor& file, std::uint64_t offset, buffer::range mapping) {
  constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, from Linux 5.14 on.
  if (::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                  static_cast<off_t>(mapping.size())) == 0)
    return true;
  if (errno == ENOSPC || errno == EDQUOT) return false;
  // Some file systems have no fallocate. A device's memory fails both calls, and has no holes.
  return ::madvise(mapping.data(), mapping.size(), populate_for_writing) == 0 || errno != EFAULT;
}

/// Overwrites the file's bytes from `offset` on.
inline std::unique_ptr<buffer> file_buffer(std::size_t bytes, const std::string& path,
                                           std::uint64_t offset) {
  const std::string what = fmt::format("`mapped_file` '{}'", to_printable(path));
  const descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat found{};
  if (!file || ::fstat(file.get(), &found) != 0) {
    const int code = errno;
    fail_if_short_to("open " + what, code);
    throw_usage(fmt::format("{} cannot be opened: {}", what, describe_errno(code)));
  }
  if (S_ISREG(found.st_mode) && static_cast<std::uint64_t>(found.st_size) < offset + bytes) {
    throw_usage(fmt::format("{} has only {} bytes", what, found.st_size),
                fmt::format("this run needs {}", offset + bytes));
  }
  std::unique_ptr<buffer> made = mapped_buffer::map(bytes, MAP_SHARED, file.get(), offset);
  if (!made) {
    const int code = errno;
    fail_if_short_to(fmt::format("map {} bytes of {}", bytes, what), code);
    throw_usage(fmt::format("{} cannot be mapped: {}", what, describe_errno(code)),
                "`mapped_offset` must be a multiple of the page size");
  }
  if (S_ISREG(found.st_mode) && !fill_holes(file, offset, made->whole())) {
    throw shortage(
        fmt::format("{} has holes, and its file system has no space left for the {} "
                    "bytes that this run needs",
                    what, bytes),
        "free some space or quota there, use another file, or lower `size` or `queue_pairs`");
  }
  made->clear(made->whole());
  return made;
}

}  // namespace verbench::detail
