#pragma once

#include <optional>

namespace verbench::tools {

/// The share of this host's CPUs, from 0 to 1, that other threads want right now.
/// Call it while no other thread of this process is at work. It takes up to 2 ms.
std::optional<double> other_load();

}  // namespace verbench::tools
