#pragma once
// The work that a NIC does later: retries, delayed messages and flushes. It runs on a thread that
// sleeps in between, so that it goes on while the program only spins on a CQ.

#include <semaphore.h>
#include <sys/prctl.h>

#include <csignal>
#include <functional>
#include <map>
#include <thread>

#include "fabric.hpp"

namespace rig {

using namespace std::chrono_literals;

inline nanoseconds now() { return std::chrono::steady_clock::now().time_since_epoch(); }

class timer_thread {
 public:
  timer_thread() {
    ::sem_init(&wake_, 0, 0);
    // The program's signals must go to the program's threads.
    sigset_t all;
    sigset_t before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this] { run(); }).detach();
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void add(nanoseconds when, std::function<void()> action) {
    const auto added = actions_.emplace(when, std::move(action));
    if (added == actions_.begin()) ::sem_post(&wake_);
  }

 private:
  [[noreturn]] void run() {
    ::prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
      const nanoseconds next = run_due_actions();
      const timespec until{next / 1s, (next % 1s).count()};
      ::sem_clockwait(&wake_, CLOCK_MONOTONIC, &until);
    }
  }

  /// Returns when the next action is due.
  nanoseconds run_due_actions() {
    const fabric_lock lock;
    const nanoseconds start = now();
    while (!actions_.empty() && actions_.begin()->first <= start)
      actions_.extract(actions_.begin()).mapped()();
    return actions_.empty() ? start + 1h : actions_.begin()->first;
  }

  sem_t wake_{};
  std::multimap<nanoseconds, std::function<void()>> actions_;
};

/// Actions with the same time run in the order of these calls. An object may be destroyed
/// meanwhile, so an action keeps handles and not references.
inline void schedule(nanoseconds when, std::function<void()> action) {
  process_wide<timer_thread>().add(when, std::move(action));
}

/// For a step that takes time only when the settings ask for delays. Otherwise it is done at once.
inline void after_delays(nanoseconds when, std::function<void()> action) {
  if (settings.wire_delay == 0ns && settings.cqe_delay == 0ns) return action();
  schedule(when, std::move(action));
}

/// How often a message that found no receive is sent again.
inline constexpr nanoseconds retry_interval = 100us;

/// How long a message waits for a receive. A count of 7 means for ever.
inline nanoseconds rnr_time_limit(const queue_pair& qp) {
  return qp.attributes.rnr_retry == 7 ? nanoseconds::max() : qp.attributes.rnr_retry * 10ms;
}

}  // namespace rig
