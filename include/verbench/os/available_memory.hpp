#pragma once
// How much memory this process can use. mmap grants more, and the OOM killer then ends the run.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::detail {

inline constexpr std::uint64_t no_memory_limit = std::numeric_limits<std::uint64_t>::max();

/// A size from /proc/meminfo, in bytes. `key` includes the colon.
inline std::optional<std::uint64_t> read_meminfo(const std::filesystem::path& root,
                                                 std::string_view key) {
  std::ifstream lines(root / "proc/meminfo");
  std::uint64_t kibibytes = 0;
  for (std::string word; lines >> word;) {
    if (word == key && lines >> kibibytes) return kibibytes << 10;
  }
  return std::nullopt;
}

/// Swap does not count, since registered memory is pinned.
inline std::uint64_t available_memory(const std::filesystem::path& root) {
  return read_meminfo(root, "MemAvailable:").value_or(no_memory_limit);
}

/// The lowest limit of this process's cgroup and its ancestors, in cgroup v1 or v2.
inline std::uint64_t control_group_memory_limit(const std::filesystem::path& root) {
  std::uint64_t lowest = no_memory_limit;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const bool unified = line.starts_with("0::/");
    if (!unified && line.find(":memory:/") == std::string::npos) continue;
    const std::filesystem::path top = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    std::filesystem::path group = line.substr(line.find('/'));
    for (;; group = group.parent_path()) {
      std::ifstream file(top / group.relative_path() /
                         (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (std::uint64_t limit = 0; file >> limit && limit < lowest) lowest = limit;
      if (!group.has_relative_path()) break;
    }
  }
  return lowest;
}

/// Throws unless this process can use `bytes` more.
inline void check_room_for(std::uint64_t bytes, const std::filesystem::path& root = "/") {
  if (const std::uint64_t limit = control_group_memory_limit(root); bytes > limit) {
    throw shortage(
        fmt::format("out of memory: this run needs {} bytes, and its control group's limit is {}",
                    bytes, limit),
        "lower `size`, `queue_pairs` or `working_set_bytes`, or raise the container's or the job's "
        "limit (MemoryMax=, "
        "--mem)");
  }
  if (const std::uint64_t left = available_memory(root); bytes > left) {
    throw shortage(fmt::format("out of memory: this run needs {} bytes, and this host has {} left",
                               bytes, left),
                   "lower `size`, `queue_pairs` or `working_set_bytes`");
  }
}

}  // namespace verbench::detail
