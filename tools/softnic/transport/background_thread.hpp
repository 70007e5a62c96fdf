#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include <verbench/os/wait.hpp>

#include "softnic/model/rules.hpp"

namespace softnic {

/// Starts a thread that takes no signals, which are for the application's threads. On failure it
/// warns, and the result is not joinable.
template <class Work>
std::jthread start_background_thread(Work work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::jthread started;
  try {
    started = verbench::detail::start_thread(std::move(work));
  } catch (const verbench::error& shortage_error) {
    warn_once(shortage_error.what());
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return started;
}

}  // namespace softnic
