#pragma once
// The start time and the status of a run. Unlike json.hpp, this header needs no JSON library.

#include <array>
#include <chrono>
#include <ctime>
#include <exception>
#include <string>
#include <string_view>

#include <verbench/error.hpp>

namespace verbench::detail {

inline error error_of(const std::exception& problem) {
  const auto* const ours = dynamic_cast<const error*>(&problem);
  return ours != nullptr ? *ours : error(failure::run_failed, problem.what());
}

}  // namespace verbench::detail

namespace verbench::report {

/// When a run began and how it ended, which a `result` does not hold.
struct outcome {
  std::chrono::system_clock::time_point started = std::chrono::system_clock::now();
  const std::exception* problem = nullptr;  ///< What the run threw. Null after a good run.
  /// "running" or "interrupted" for a run that did not end. If empty, `problem` sets the status.
  std::string_view status{};

  /// The start time, such as "2026-01-31T12:00:00Z".
  [[nodiscard]] std::string started_utc() const {
    const std::time_t seconds = std::chrono::system_clock::to_time_t(started);
    std::tm parts{};
    ::gmtime_r(&seconds, &parts);
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
  }
};

/// "ok" if `problem` is null, else "failed", "unsupported" or "missed_limit".
inline std::string_view status_of(const std::exception* problem) {
  if (problem == nullptr) return "ok";
  const failure kind = detail::error_of(*problem).kind();
  if (kind == failure::unsupported) return "unsupported";
  return kind == failure::missed_limit ? "missed_limit" : "failed";
}

}  // namespace verbench::report
