#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include <verbench/kernel/job.hpp>
#include <verbench/measure/timeline.hpp>

namespace verbench::detail {

/// Room for all that a queue can hold, within reason: one poll then leaves no backlog to be
/// mistaken for speed in the next window.
inline std::vector<ibv_wc> completion_batch(const job& work, std::size_t queue_capacity) {
  if (work.poll_batch != 0) return std::vector<ibv_wc>(work.poll_batch);
  return std::vector<ibv_wc>(std::clamp<std::size_t>(queue_capacity, 1, 4096));
}

/// Cuts a stream of completions into windows, and keeps those between a timed run's margins.
///
/// A window ends on the first completion at least 1 ms after it began, so that completions which
/// come in lumps are not split between windows by chance.
class meter {
 public:
  /// `unreported` is how many messages may be done and not yet known at a poll.
  /// Windows stretch until that is a small part of them.
  meter(const job& work, std::uint64_t unreported, timed_windows& into) noexcept
      : window_(work.clock.to_ticks(std::chrono::milliseconds(1))),
        least_messages_(32 * unreported),
        margin_(work.margin),
        duration_(work.timed() ? work.duration : never / 2),
        windows_(into.windows),
        since_(into.since) {}

  /// The first call starts the clock. Whatever it already counts is left out.
  void count(ticks time, std::uint64_t total) noexcept {
    latest_ = {time, total};
    if (time >= next_look_) [[unlikely]]
      look();
  }

  void finish() noexcept {
    if (stage_ == stage::measuring) keep_remainder();
    stage_ = stage::tail;
  }

  /// Reads the clock, since completions may have stopped coming.
  [[nodiscard]] bool time_is_up() const noexcept {
    return stage_ != stage::idle && now() >= started_ + duration_;
  }

 private:
  enum class stage : std::uint8_t { idle, lead, measuring, tail };

  struct mark {
    ticks time = 0;
    std::uint64_t total = 0;
  };

  [[gnu::cold, gnu::noinline]] void look() noexcept {
    const ticks time = latest_.time;
    next_look_ = time + window_;
    if (stage_ == stage::idle) {
      started_ = time;
      stage_ = stage::lead;
    }
    if (stage_ == stage::lead && time >= started_ + margin_) {
      since_ = time;
      opened_ = latest_;
      stage_ = stage::measuring;
    } else if (stage_ == stage::measuring) {
      if (latest_.total - opened_.total >= least_messages_) keep_window();
      if (time >= started_ + duration_ - margin_) {
        keep_remainder();
        stage_ = stage::tail;
      }
    }
  }

  void keep_window() noexcept {
    windows_.add_window(latest_.time - opened_.time, latest_.total - opened_.total);
    opened_ = latest_;
  }

  void keep_remainder() noexcept {
    windows_.add_remainder(latest_.time - opened_.time, latest_.total - opened_.total);
  }

  mark latest_;
  ticks next_look_ = 0;
  mark opened_;
  ticks started_ = 0;
  stage stage_ = stage::idle;
  ticks window_;
  std::uint64_t least_messages_;
  ticks margin_;
  ticks duration_;
  timeline& windows_;
  ticks& since_;
};

}  // namespace verbench::detail
