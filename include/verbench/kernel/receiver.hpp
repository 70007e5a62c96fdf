#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/kernel/job.hpp>
#include <verbench/kernel/meter.hpp>
#include <verbench/kernel/poster.hpp>
#include <verbench/kernel/watchdog.hpp>

namespace verbench::detail {

/// The receiving half of a bandwidth test: replaces every receive that completes.
template <class Flow>
class receiver {
 public:
  receiver(const job& work, outcome& found)
      : work_(work),
        flow_(work),
        poster_(work),
        batch_(completion_batch(work.lanes.size() * work.receive_depth)),
        received_(found.received),
        goal_(work.receives ? work.count * work.lanes.size() : 0),
        meter_(work, work.lanes.size() - 1, found.receiving, found.receiving_since),
        straggler_wait_(work.clock.to_ticks(straggler_wait)) {}

  void finish() noexcept { meter_.finish(); }
  [[nodiscard]] bool finished() const noexcept { return received_ >= goal_; }

  bool reap(watchdog& watch) noexcept {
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
      if (const int code = poster_.post(from, id.lane); code != 0) [[unlikely]] {
        return watch.fail(fault::kind::post_receive, code);
      }
      if (!flow_.receive_replaced(id.lane, watch)) return false;
    }
    received_ += static_cast<std::uint64_t>(polled);
    meter_.count(time, received_);
    watch.note_time(time);
    return true;
  }

  /// Learns the count of a timed run from the peer, and stops waiting for what was lost.
  [[gnu::cold, gnu::noinline]] void attend() noexcept {
    const std::uint64_t peer_sent = work_.shared->peer_sent.load(std::memory_order_relaxed);
    if (peer_sent == signals::unknown || finished()) return;
    goal_ = peer_sent;
    if (!work_.lossy) return;
    if (quiet_since_ == never || received_ != received_when_quiet_) {
      quiet_since_ = now();
      received_when_quiet_ = received_;
    } else if (now() > quiet_since_ + straggler_wait_) {
      goal_ = received_;
    }
  }

 private:
  const job work_;
  [[no_unique_address]] Flow flow_;
  receive_poster poster_;
  std::vector<ibv_wc> batch_;
  std::uint64_t& received_;
  std::uint64_t goal_;
  meter meter_;
  ticks straggler_wait_;
  ticks quiet_since_ = never;
  std::uint64_t received_when_quiet_ = 0;
};

}  // namespace verbench::detail
