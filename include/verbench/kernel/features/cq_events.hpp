#pragma once

#include <infiniband/verbs.h>
#include <poll.h>

#include <initializer_list>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Sleeps until a completion, where the job asks for events.
///
/// Each queue is always armed or has an event waiting, and the loop polls after every arming. So
/// no completion is slept through, and an event for one that was polled already costs one turn.
class sleeper {
 public:
  sleeper(const job& work, std::initializer_list<ibv_cq*> queues) noexcept
      : wakeups_(work.rare.wakeups),
        // Nothing announces a credit or the time for a burst.
        longest_ms_(work.rare.credit_window != 0 || work.rare.burst != 0 ? 1 : 20) {
    if (wakeups_ == nullptr) return;
    for (ibv_cq* queue : queues) ibv_req_notify_cq(queue, 0);
  }

  void rest(watchdog& watch) const noexcept {
    if (wakeups_ == nullptr) return;
    pollfd channel{.fd = wakeups_->fd, .events = POLLIN, .revents = 0};
    ibv_cq* woken = nullptr;
    void* context = nullptr;
    if (::poll(&channel, 1, longest_ms_) == 1 &&
        ibv_get_cq_event(wakeups_, &woken, &context) == 0) {
      ibv_ack_cq_events(woken, 1);
      ibv_req_notify_cq(woken, 0);
    } else {
      watch.note_time(now());
    }
  }

 private:
  ibv_comp_channel* wakeups_;
  int longest_ms_;
};

}  // namespace verbench::detail
