#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/os/cpu_set.hpp>
#include <verbench/verbs/port.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// Pins the calling thread to chosen CPUs until this object is destroyed. The thread's memory
/// follows, because Linux places a page on the node that first touches it.
class cpu_affinity {
 public:
  explicit cpu_affinity(const port& device) {
    if (device.numa_node())
      near_ = parse_cpu_list(read_sysfs(device.sysfs(), "device/local_cpulist").value_or(""));
  }

  cpu_affinity(const cpu_affinity&) = delete;
  cpu_affinity& operator=(const cpu_affinity&) = delete;
  ~cpu_affinity() {
    if (now_ != before_) try_move_to_cpus(before_);
  }

  /// Does nothing if the thread's affinity has been restricted already, for example by taskset.
  void stay_near_device() {
    if (!was_restricted()) bound_ = move_to(near_);
  }

  void stay_on_node(std::uint32_t node) {
    const auto cpus = read_sysfs("/sys/devices/system/node", fmt::format("node{}/cpulist", node));
    bound_ = move_to(parse_cpu_list(cpus.value_or("")));
    if (bound_) return;
    throw_unsupported(
        fmt::format("`numa_node` {}: this host has no such node with a usable CPU", node),
        "see numactl -H");
  }

  void stay_on_cores(std::span<const std::uint32_t> cores) {
    const auto is_granted = [&](std::uint32_t core) {
      return std::ranges::binary_search(now_, core);
    };
    if (move_to(cores) && std::ranges::all_of(cores, is_granted)) return;
    throw_unsupported(
        fmt::format("`cores` {}: this process cannot use all of them", fmt::join(cores, ",")),
        "see Cpus_allowed_list in /proc/self/status");
  }

  /// `some` is a part of `cores()`.
  void stay_among(std::span<const std::uint32_t> some) { move_to(some); }

  /// The cores that the thread may use. Never empty.
  [[nodiscard]] std::vector<std::uint32_t> cores() const { return now_; }

  /// Whether the thread came with one CPU of several. The threads that it had started share that.
  [[nodiscard]] bool was_confined_to_one_cpu() const {
    return before_.size() == 1 && was_restricted();
  }

  /// Whether the thread was moved to a NUMA node.
  [[nodiscard]] bool bound() const { return bound_; }

  /// Whether the thread can use no CPU of the device's NUMA node.
  [[nodiscard]] bool far() const {
    return !near_.empty() && std::ranges::find_first_of(now_, near_) == now_.end();
  }

 private:
  [[nodiscard]] bool was_restricted() const {
    return std::ssize(before_) < ::sysconf(_SC_NPROCESSORS_ONLN);
  }

  bool move_to(std::span<const std::uint32_t> cpus) {
    if (!try_move_to_cpus(cpus)) return false;
    now_ = allowed_cpus();
    return true;
  }

  std::vector<std::uint32_t> before_ = allowed_cpus();
  std::vector<std::uint32_t> now_ = before_;
  std::vector<std::uint32_t> near_;
  bool bound_ = false;
};

}  // namespace verbench::detail
