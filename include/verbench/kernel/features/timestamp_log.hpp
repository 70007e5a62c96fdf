#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>
#include <vector>

#include <verbench/kernel/poller.hpp>

namespace verbench::detail {

/// Polls in place of a latency loop's own pollers, and keeps two times for each measured
/// completion: the NIC's timestamp, and the CPU's clock at the poll. The loop does no arithmetic on
/// them. It must be a counted loop, on CQs that were created with timestamps.
class timestamp_log {
 public:
  timestamp_log(const loop_args& args, loop_result& found)
      : sends_(args.send_cq, loop_error::kind::send_completion),
        receives_(args.receive_cq, loop_error::kind::receive_completion),
        enabled_(args.features.logs_timestamps) {
    if (!enabled_) return;
    sends_.log_into(found.send_times, args);
    if (args.receives) receives_.log_into(found.receive_times, args);
  }

  [[nodiscard]] bool enabled() const noexcept { return enabled_; }

  [[gnu::noinline]] poll_status poll_one(bool for_receive, watchdog& watch) noexcept {
    return (for_receive ? receives_ : sends_).poll_one(watch);
  }

 private:
  class logged_cq {
   public:
    logged_cq(ibv_cq* cq, loop_error::kind if_failed) : poller_(cq), if_failed_(if_failed) {}

    /// Filling `times` touches every page now, so that the loop takes no page faults.
    void log_into(std::vector<completion_time>& times, const loop_args& args) {
      times.assign(args.count, {});
      room_ = times;
      to_skip_ = args.warmup;
    }

    poll_status poll_one(watchdog& watch) noexcept {
      return poller_.poll_one(watch, if_failed_, [this](ibv_cq_ex* cq) {
        const ticks polled = now();
        if (to_skip_ != 0) {
          --to_skip_;
        } else if (!room_.empty()) {
          room_.front() = {ibv_wc_read_completion_ts(cq), polled};
          room_ = room_.subspan(1);
        }
      });
    }

   private:
    start_poll_poller poller_;
    loop_error::kind if_failed_;
    std::uint64_t to_skip_ = 0;
    std::span<completion_time> room_;
  };

  logged_cq sends_;
  logged_cq receives_;
  bool enabled_;
};

}  // namespace verbench::detail
