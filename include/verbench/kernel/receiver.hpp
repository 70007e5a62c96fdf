#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// The receiving half of a bandwidth test: replaces every receive that completes.
template <class Receives>
class receiver {
 public:
  receiver(const job& work, outcome& found)
      : work_(work),
        receives_(work),
        batch_(completion_batch(work, work.lanes.size() * work.receive_depth)),
        received_(found.received),
        goal_(work.receives ? work.count * work.lanes.size() : 0),
        meter_(work, work.lanes.size() - 1, found.receiving) {
    if (work.observed != nullptr) work.observed->attach_receiving(meter_);
  }

  /// Where the wait for the first message is part of the figure, and the peer starts as we do.
  void start() noexcept {
    if (!work_.own_timer && (work_.timed() || work_.in_bursts)) meter_.count(now(), 0);
  }

  void finish(watchdog& watch) noexcept {
    meter_.finish();
    if (watch.failed()) return;
    if (const int code = receives_.flush(); code != 0) watch.fail(fault::kind::post_receive, code);
  }

  [[nodiscard]] bool finished() const noexcept { return received_ >= goal_; }

  bool reap(watchdog& watch, auto& extras) noexcept {
    if (finished()) return true;
    const auto wanted = static_cast<int>(std::min<std::uint64_t>(batch_.size(), goal_ - received_));
    const int polled = ibv_poll_cq(work_.receive_cq, wanted, batch_.data());
    if (polled <= 0) return polled == 0 || watch.fail(fault::kind::poll, polled);
    const ticks time = now();
    for (const ibv_wc& completion : std::span(batch_.data(), static_cast<std::size_t>(polled))) {
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        received_ += static_cast<std::uint64_t>(&completion - batch_.data());
        return watch.fail(fault::kind::receive_completion, completion);
      }
      const request_id id = request_id::of(completion);
      lane& from = work_.lanes[id.lane];
      from.last_arrival = id.number;
      if (const int code = receives_.post(from, id.lane); code != 0) [[unlikely]] {
        return watch.fail(fault::kind::post_receive, code);
      }
      if (!extras.receive_replaced(completion, watch)) return false;
    }
    received_ += static_cast<std::uint64_t>(polled);
    meter_.count(time, received_);
    watch.note_time(time);
    return true;
  }

  /// Ends a timed run, by the peer's count or our clock, and stops waiting for what was lost.
  [[gnu::cold, gnu::noinline]] void attend() noexcept {
    if (finished() || work_.observed != nullptr) return;
    const std::uint64_t peer_sent = work_.shared->peer_sent.load(std::memory_order_relaxed);
    if (peer_sent != signals::unknown) goal_ = peer_sent;
    if (work_.own_timer && meter_.time_is_up()) goal_ = received_;

    const bool may_be_over = work_.own_timer ? received_ != 0 : peer_sent != signals::unknown;
    if (!work_.lossy || !may_be_over) return;
    if (quiet_since_ == never || received_ != received_when_quiet_) {
      quiet_since_ = now();
      received_when_quiet_ = received_;
    } else if (now() > quiet_since_ + work_.quiet_limit) {
      goal_ = received_;
    }
  }

 private:
  const job work_;
  Receives receives_;
  std::vector<ibv_wc> batch_;
  std::uint64_t& received_;
  std::uint64_t goal_;
  meter meter_;
  ticks quiet_since_ = never;
  std::uint64_t received_when_quiet_ = 0;
};

}  // namespace verbench::detail
