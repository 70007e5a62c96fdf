#pragma once

#include <sched.h>
#include <unistd.h>

#include <optional>

#include <verbench/verbs/port.hpp>
#include <verbench/verbs/sysfs.hpp>

namespace verbench::detail {

/// Keeps the calling thread on the device's NUMA node while it lives, unless someone has chosen
/// its CPUs already. Memory follows, because pages go where they are first touched.
class placement {
 public:
  explicit placement(const port& device) {
    if (!device.numa_node() || ::sched_getaffinity(0, sizeof before_, &before_) != 0) return;
    const cpu_set_t near =
        parse_cpu_list(read_sysfs(device.sysfs(), "device/local_cpulist").value_or(""));
    cpu_set_t usable;
    CPU_AND(&usable, &before_, &near);
    far_ = CPU_COUNT(&near) != 0 && CPU_COUNT(&usable) == 0;
    const bool restricted = CPU_COUNT(&before_) < ::sysconf(_SC_NPROCESSORS_ONLN);
    bound_ = !restricted && CPU_COUNT(&usable) != 0 &&
             ::sched_setaffinity(0, sizeof usable, &usable) == 0;
  }

  placement(const placement&) = delete;
  placement& operator=(const placement&) = delete;
  ~placement() {
    if (bound_) ::sched_setaffinity(0, sizeof before_, &before_);
  }

  [[nodiscard]] bool bound() const { return bound_; }
  /// The thread is confined to CPUs of other nodes.
  [[nodiscard]] bool far() const { return far_; }

 private:
  cpu_set_t before_{};
  bool bound_ = false;
  bool far_ = false;
};

}  // namespace verbench::detail
