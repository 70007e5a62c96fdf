#pragma once
// What a GPU driver's answer says about the host.

#include <cstddef>

#include "check/observation.hpp"
#include "host/gpu_probe.hpp"

namespace verbench::tools::check {

/// `on_bus` is the number of this vendor's GPUs in sysfs.
void add_driver_report(observed_gpus& gpus, memory_kind kind, const driver_report& report,
                       std::size_t on_bus);

}  // namespace verbench::tools::check
