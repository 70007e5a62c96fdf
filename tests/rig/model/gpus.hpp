#pragma once
// The stand-in GPUs, which the rig shares with the embedded device.

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "report.hpp"
#include "softnic/model/gpu_pages.hpp"
#include "softnic/model/parse_setup.hpp"

namespace rig {

/// The settings, in the words of `verbench soft`. Empty without GPUs.
inline std::string gpu_setup_text() {
  if (number_setting("GPUS") == 0) return "";
  std::string faults = text_setting("GPU_FAULTS", "");
  std::ranges::replace(faults, ',', ' ');
  return "gpus=" + text_setting("GPUS", "") + " " + faults;
}

inline softnic::setup gpu_setup() {
  try {
    softnic::setup host = softnic::parse_setup(gpu_setup_text());
    if (host.drop_gpu_writes_after || host.fail_gpu_reads || host.gpu_delay_us)
      give_up("only the embedded device can lose, fail or delay accesses to GPU memory");
    return host;
  } catch (const std::invalid_argument& problem) {
    give_up(problem.what());
  }
}

}  // namespace rig
