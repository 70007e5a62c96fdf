#pragma once

#include <string>

#include "support/process.hpp"
#include "support/text.hpp"

namespace support {

/// `verbench LINE` on the embedded device.
inline command on_soft_device(const std::string& line, const std::string& device_flags = "") {
  const command program{TOOLS_DIR "/verbench/verbench"};
  return program + words("soft " + device_flags + " --") + program + words(line);
}

}  // namespace support
