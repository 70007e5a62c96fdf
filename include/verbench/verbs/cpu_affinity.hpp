#pragma once

#include <sched.h>
#include <unistd.h>

#include <cstdint>
#include <span>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/verbs/port.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// Pins the calling thread to chosen CPUs until this object is destroyed. The thread's memory
/// follows, because Linux places a page on the node that first touches it.
class cpu_affinity {
 public:
  explicit cpu_affinity(const port& device) {
    if (::sched_getaffinity(0, sizeof before_, &before_) != 0) fail_to("read the CPU affinity");
    now_ = before_;
    CPU_ZERO(&near_);
    if (device.numa_node())
      near_ = parse_cpu_list(read_sysfs(device.sysfs(), "device/local_cpulist").value_or(""));
  }

  cpu_affinity(const cpu_affinity&) = delete;
  cpu_affinity& operator=(const cpu_affinity&) = delete;
  ~cpu_affinity() {
    if (!CPU_EQUAL(&now_, &before_)) ::sched_setaffinity(0, sizeof before_, &before_);
  }

  /// Does nothing if the thread's affinity has been restricted already, for example by taskset.
  void stay_near_device() {
    if (CPU_COUNT(&before_) >= ::sysconf(_SC_NPROCESSORS_ONLN)) bound_ = move_to(near_);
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
    cpu_set_t wanted;
    CPU_ZERO(&wanted);
    for (const std::uint32_t core : cores) CPU_SET(core, &wanted);
    if (move_to(wanted) && CPU_EQUAL(&now_, &wanted)) return;
    throw_unsupported(
        fmt::format("`cores` {}: this process cannot use all of them", fmt::join(cores, ",")),
        "see Cpus_allowed_list in /proc/self/status");
  }

  /// The cores that the thread may use. Never empty.
  [[nodiscard]] std::vector<std::uint32_t> cores() const {
    std::vector<std::uint32_t> usable;
    for (std::uint32_t core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &now_)) usable.push_back(core);
    }
    return usable;
  }

  /// Whether the thread was moved to a NUMA node.
  [[nodiscard]] bool bound() const { return bound_; }

  /// Whether the thread can use no CPU of the device's NUMA node.
  [[nodiscard]] bool far() const {
    cpu_set_t usable;
    CPU_AND(&usable, &now_, &near_);
    return CPU_COUNT(&near_) != 0 && CPU_COUNT(&usable) == 0;
  }

 private:
  bool move_to(const cpu_set_t& cpus) {
    return ::sched_setaffinity(0, sizeof cpus, &cpus) == 0 &&
           ::sched_getaffinity(0, sizeof now_, &now_) == 0;
  }

  cpu_set_t before_{};
  cpu_set_t now_{};
  cpu_set_t near_{};
  bool bound_ = false;
};

}  // namespace verbench::detail
