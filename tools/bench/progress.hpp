#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace verbench::tools {

/// One line on stderr that says what a long row is doing. It shows only on a terminal.
class progress_line {
 public:
  progress_line();
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line();

  /// Shows `activity` and the time spent on it, from two seconds on.
  void begin(std::string activity);

  /// Erases the line until the next `begin`, and returns its activity.
  std::string end();

 private:
  void keep_showing(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any alarm_;
  std::string activity_;
  std::chrono::steady_clock::time_point began_;
  bool visible_ = false;
  std::jthread ticker_;
};

}  // namespace verbench::tools
