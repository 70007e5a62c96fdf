#pragma once

#include <string>

namespace verbench::tools {

/// If `-d` names the embedded device (soft0, soft1, ...) and that is not loaded yet, starts this
/// program again with it.
void restart_if_embedded(const std::string& device, char* const* argv);

/// Makes the programs that this process starts load the stand-ins for the GPU vendors' libraries.
void use_stand_in_gpus();

/// Replaces this process with `program`, run on the embedded device.
[[noreturn]] void exec_on_embedded_device(const char* program, char* const* argv);

}  // namespace verbench::tools
