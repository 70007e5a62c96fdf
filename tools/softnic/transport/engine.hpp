#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>

namespace softnic {

struct queue_pair;

/// Decides when posted requests are carried out. Usually that is inside the call that posts them.
/// What must wait, for a retry or because the call has copied enough, is carried on by later
/// polls, or by a thread that sleeps unless a program has such requests and does not poll.
class engine {
 public:
  void on_post(queue_pair& qp);

  void on_poll() {
    budget_.store(bytes_between_polls, std::memory_order_relaxed);
    if (has_backlog_) {
      was_polled_ = true;
      work_off_backlog();
    }
  }

  void forget(queue_pair& qp);

 private:
  static constexpr std::int64_t bytes_between_polls = 1 << 20;

  /// Whether requests remain.
  bool advance(queue_pair& qp);
  void work_off_backlog();
  void stand_in(const std::stop_token& stop);

  std::atomic<std::int64_t> budget_{bytes_between_polls};
  std::atomic<bool> has_backlog_{false};
  std::atomic<bool> was_polled_{false};
  std::mutex mutex_;  ///< Guards the backlog. Taken before any queue pair's.
  std::list<queue_pair*> backlog_;
  bool is_parked_ = false;
  std::condition_variable_any wakeup_;
  std::jthread thread_;
};

}  // namespace softnic
