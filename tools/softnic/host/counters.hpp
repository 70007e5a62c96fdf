#pragma once
// A port's counters, by the names that mlx5 gives them. They cover this process's traffic.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "softnic/verbs/device.hpp"

namespace softnic {

using named_counts = std::vector<std::pair<std::string, std::uint64_t>>;

/// `file` is within the port's folder in sysfs. Empty if the port has no such counter.
std::optional<std::uint64_t> read_counter_file(const device& model, std::uint32_t port,
                                               std::string_view file);

/// What `ethtool -S` shows of a RoCE NIC on rails. The names are always the same.
named_counts ethtool_counters(const device& model);

/// How often the link of a NIC on rails has gone down.
std::uint64_t link_downs(const device& model);

}  // namespace softnic
