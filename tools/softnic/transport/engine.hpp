#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>

#include "softnic/model/flap_schedule.hpp"

namespace softnic {

struct queue_pair;

/// Decides when posted WRs are executed. Usually that is inside the post call. A WR that waits for
/// a retry or for a paced port, or that exceeds the copy budget, goes on a backlog. Later polls
/// drain the backlog, and a progress thread does so if the program does not poll.
class engine {
 public:
  void on_post(queue_pair& qp);

  void on_poll() {
    budget_.store(bytes_between_polls, std::memory_order_relaxed);
    if (has_backlog_) {
      was_polled_ = true;
      drain_backlog();
    }
  }

  void remove(queue_pair& qp);

 private:
  static constexpr std::int64_t bytes_between_polls = 1 << 20;

  /// Executes the QP's pending WRs. Returns whether any remain.
  bool advance(queue_pair& qp);
  void drain_backlog();
  void run_progress_thread(const std::stop_token& stop);

  std::atomic<std::int64_t> budget_{bytes_between_polls};
  std::atomic<bool> has_backlog_{false};
  std::atomic<bool> was_polled_{false};
  std::atomic<steady::time_point> next_arrival_;  ///< Of the WR that was last scheduled on rails.
  std::mutex mutex_;  ///< Guards the backlog. Taken before any queue pair's.
  std::list<queue_pair*> backlog_;
  bool is_parked_ = false;
  std::condition_variable_any wakeup_;
  std::jthread thread_;
};

}  // namespace softnic
