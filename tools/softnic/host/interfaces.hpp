#pragma once
// The network interfaces of the NICs on rails. The kernel knows nothing of them.

#include <optional>
#include <string>
#include <string_view>

#include "softnic/verbs/device.hpp"

namespace softnic {

/// Null if no NIC has an interface of this name.
const device* device_with_interface(std::string_view name);

/// `file` is within the interface's folder in /sys/class/net.
std::optional<std::string> read_interface_file(const device& model, std::string_view file);

}  // namespace softnic
