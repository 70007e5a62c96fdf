#pragma once

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <stop_token>
#include <thread>

#include <verbench/error.hpp>

#include "common/output.hpp"

namespace verbench::tools {

/// The first SIGINT, SIGTERM or SIGHUP requests a stop through the token. A second one exits at
/// once, if `second_exits`. Call this before starting any thread, so that all threads inherit the
/// signal mask.
inline std::stop_token stop_on_signals(bool second_exits = true) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // Leave SIGHUP ignored under nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) {
    sigaddset(&signals, SIGHUP);
    static_cast<void>(std::signal(SIGHUP, SIG_DFL));
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const std::stop_source source;
  std::thread([signals, source, second_exits]() mutable {
    int number = 0;
    sigwait(&signals, &number);
    source.request_stop();
    stop_waiting_for_readers();
    if (!second_exits) return;
    // `timeout` signals its child and then the whole group, so ignore repeats within a second.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const timespec no_wait{};
    while (sigtimedwait(&signals, nullptr, &no_wait) > 0) {
    }
    sigwait(&signals, &number);
    std::_Exit(static_cast<int>(failure::run_failed));
  }).detach();
  return source.get_token();
}

}  // namespace verbench::tools
