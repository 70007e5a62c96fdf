#include "bench/progress.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include <fmt/format.h>

namespace verbench::tools {
namespace {

void replace_line(const std::string& text) {
  static_cast<void>(std::fputs(("\r\033[K" + text).c_str(), stderr));
}

}  // namespace

progress_line::progress_line() {
  if (::isatty(STDERR_FILENO) != 0)
    ticker_ = std::jthread([this](const std::stop_token& stop) { keep_showing(stop); });
}

progress_line::~progress_line() { end(); }

void progress_line::begin(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
  began_ = std::chrono::steady_clock::now();
}

std::string progress_line::end() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(visible_, false)) replace_line("");
  return std::exchange(activity_, {});
}

void progress_line::keep_showing(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  std::unique_lock lock(mutex_);
  while (!alarm_.wait_for(lock, stop, 500ms, [&] { return stop.stop_requested(); })) {
    const auto seconds = (std::chrono::steady_clock::now() - began_) / 1s;
    if (activity_.empty() || seconds < 2) continue;
    replace_line(fmt::format("{}: {} s", activity_, seconds));
    visible_ = true;
  }
}

}  // namespace verbench::tools
