#pragma once

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include <fmt/format.h>

namespace verbench::tools {

/// One line on stderr that says what a long row is doing. It shows only on a terminal.
class progress_line {
 public:
  progress_line() {
    if (::isatty(STDERR_FILENO) != 0)
      ticker_ = std::jthread([this](const std::stop_token& stop) { keep_showing(stop); });
  }

  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;

  ~progress_line() { end(); }

  /// Shows `activity` and the time spent on it, from two seconds on.
  void begin(std::string activity) {
    const std::scoped_lock lock(mutex_);
    activity_ = std::move(activity);
    began_ = std::chrono::steady_clock::now();
  }

  /// Erases the line until the next `begin`, and returns its activity.
  std::string end() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(visible_, false)) replace_line("");
    return std::exchange(activity_, {});
  }

 private:
  static void replace_line(const std::string& text) {
    static_cast<void>(std::fputs(("\r\033[K" + text).c_str(), stderr));
  }

  void keep_showing(const std::stop_token& stop) {
    using namespace std::chrono_literals;
    std::unique_lock lock(mutex_);
    while (!alarm_.wait_for(lock, stop, 500ms, [&] { return stop.stop_requested(); })) {
      const auto seconds = (std::chrono::steady_clock::now() - began_) / 1s;
      if (activity_.empty() || seconds < 2) continue;
      replace_line(fmt::format("{}: {} s", activity_, seconds));
      visible_ = true;
    }
  }

  std::mutex mutex_;
  std::condition_variable_any alarm_;
  std::string activity_;
  std::chrono::steady_clock::time_point began_;
  bool visible_ = false;
  std::jthread ticker_;
};

}  // namespace verbench::tools
