#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <verbench/os/wait.hpp>

#include "remote/soak_session.hpp"

namespace verbench::tools::soak {

/// Reads one port's counters on a thread of its own, so that a slow driver or a silent server
/// delays no interval. What it reads late counts in the next interval.
class counter_reader {
 public:
  /// `read` returns nothing while the port is out of reach. Its first answer is the baseline.
  explicit counter_reader(std::function<std::optional<counter_values>()> read);

  /// Starts a reading.
  void ask();
  /// Waits until `until` for that reading, and returns the increases since the last call.
  std::vector<counter> take(deadline until);
  /// Waits in the same way, and returns the last reading. Empty before the first.
  std::optional<counter_values> await_values(deadline until);
  [[nodiscard]] bool is_idle() const;

 private:
  void answer(const std::stop_token& stop);

  std::function<std::optional<counter_values>()> read_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  std::optional<counter_values> latest_;
  counter_values increases_;
  std::jthread thread_;  ///< Last, so that it ends before the rest does.
};

}  // namespace verbench::tools::soak
