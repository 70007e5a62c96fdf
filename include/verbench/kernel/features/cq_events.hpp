#pragma once

#include <infiniband/verbs.h>
#include <poll.h>

#include <initializer_list>

#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// Sleeps until a completion event, if the run has a completion channel.
///
/// Each CQ is always armed or has an event waiting, and the loop polls after each arming. So it
/// never sleeps through a completion. An event for a completion that was already polled only costs
/// one more iteration.
class cq_waiter {
 public:
  cq_waiter(const loop_args& args, std::initializer_list<ibv_cq*> queues) noexcept
      : comp_channel_(args.features.comp_channel),
        // No event tells of a new credit, or that a burst is due.
        longest_ms_(args.features.credit_window != 0 || args.features.burst != 0 ? 1 : 20) {
    if (comp_channel_ == nullptr) return;
    for (ibv_cq* queue : queues) ibv_req_notify_cq(queue, 0);
  }

  void wait_for_event(watchdog& watch) const noexcept {
    if (comp_channel_ != nullptr) sleep(watch);
  }

 private:
  [[gnu::noinline]] void sleep(watchdog& watch) const noexcept {
    pollfd channel{.fd = comp_channel_->fd, .events = POLLIN, .revents = 0};
    ibv_cq* woken = nullptr;
    void* context = nullptr;
    if (::poll(&channel, 1, longest_ms_) == 1 &&
        ibv_get_cq_event(comp_channel_, &woken, &context) == 0) {
      ibv_ack_cq_events(woken, 1);
      ibv_req_notify_cq(woken, 0);
    } else {
      watch.note_time(now());
    }
  }

  ibv_comp_channel* comp_channel_;
  int longest_ms_;
};

}  // namespace verbench::detail
