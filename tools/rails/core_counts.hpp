#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include <verbench/measure/result.hpp>

namespace verbench::tools {

/// How many of this process's runs are on each core. Its owner guards it against other threads.
class core_counts {
 public:
  /// The `count` cores of `usable` with the fewest runs. A server starts from the end, so that it
  /// rarely shares one with a client on the same host.
  std::vector<std::uint32_t> take(role side, std::span<const std::uint32_t> usable,
                                  std::size_t count) {
    std::vector<std::uint32_t> cores(usable.begin(), usable.end());
    std::ranges::sort(cores, {}, [&](std::uint32_t core) {
      return std::pair(runs_[core], side == role::server ? ~core : core);
    });
    cores.resize(std::min(count, cores.size()));
    for (const std::uint32_t core : cores) ++runs_[core];
    return cores;
  }

  void release(std::span<const std::uint32_t> cores) {
    for (const std::uint32_t core : cores) --runs_[core];
  }

 private:
  std::map<std::uint32_t, std::size_t> runs_;
};

}  // namespace verbench::tools
