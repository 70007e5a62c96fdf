#pragma once

#include <string>

namespace verbench::tools {

/// Whether this process already runs on the embedded device.
bool on_embedded_device();

/// Whether `-d` names a port of the embedded device: soft0, soft1, ...
bool names_embedded_device(const std::string& device);

/// Replaces this process with `program`, run on the embedded device.
[[noreturn]] void exec_on_embedded_device(const char* program, char* const* arguments);

}  // namespace verbench::tools
