#pragma once
// What the environment asks of the rig. `tests/rig/run --help` describes each setting.

#include <chrono>
#include <cstdlib>
#include <string>
#include <vector>

#include "bytes.hpp"

namespace rig {

using std::chrono::nanoseconds;

inline std::string text_setting(const std::string& name, const char* otherwise) {
  const char* const value = std::getenv(("VERBENCH_RIG_" + name).c_str());
  return value != nullptr ? value : otherwise;
}

inline u64 number_setting(const std::string& name, const char* otherwise = "0") {
  return std::stoull(text_setting(name, otherwise), nullptr, 0);
}

/// The processes that name the same folder are on one fabric.
inline std::string folder() { return text_setting("FOLDER", ""); }

/// The provider of each device.
inline std::vector<std::string> providers() {
  std::vector<std::string> names(1);
  for (const char letter : text_setting("PROVIDER", "mlx5")) {
    if (letter == ',') {
      names.emplace_back();
    } else {
      names.back() += letter;
    }
  }
  return names;
}

/// Read again whenever the process opens a device. WQEs are numbered from 1, in each process.
struct process_settings {
  bool trace_wqes = false;
  nanoseconds wire_delay{};
  nanoseconds cqe_delay{};
  u64 clock_drift_ppm = 0;
  u64 error_at = 0;
  u8 error_code = 0;
  u64 corrupt_from = 0;
  u64 corrupt_count = 0;
  u64 repeat_at = 0;
  u64 count_from = 0;
  u64 count_wqes = 0;

  static process_settings from_environment() {
    return {.trace_wqes = number_setting("TRACE_WQES") != 0,
            .wire_delay = std::chrono::microseconds(number_setting("WIRE_DELAY_US")),
            .cqe_delay = std::chrono::microseconds(number_setting("CQE_DELAY_US")),
            .clock_drift_ppm = number_setting("CLOCK_DRIFT_PPM"),
            .error_at = number_setting("ERROR_AT"),
            .error_code = static_cast<u8>(number_setting("ERROR_CODE", "4")),
            .corrupt_from = number_setting("CORRUPT_FROM"),
            .corrupt_count = number_setting("CORRUPT_COUNT", "0xffffffff"),
            .repeat_at = number_setting("REPEAT_AT"),
            .count_from = number_setting("COUNT_FROM"),
            .count_wqes = number_setting("COUNT_WQES")};
  }
};

inline constinit process_settings settings;

}  // namespace rig
