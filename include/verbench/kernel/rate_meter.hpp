#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/measure/timeline.hpp>

namespace verbench::detail {

/// Room for all the completions that a CQ can hold, up to 4096. A smaller poll would leave a
/// backlog, which the next window would mistake for a higher rate.
inline std::vector<ibv_wc> completion_batch(const loop_args& args, std::size_t queue_capacity) {
  if (args.poll_batch != 0) return std::vector<ibv_wc>(args.poll_batch);
  return std::vector<ibv_wc>(std::clamp<std::size_t>(queue_capacity, 1, 4096));
}

/// Divides a stream of completions into windows, and keeps those between a timed run's margins.
///
/// A window ends at the first completion that is at least 1 ms after its start. So completions that
/// arrive in a batch are never split between two windows. Only the margins are set by the clock,
/// so that a timed run counts its idle time too.
class rate_meter {
 public:
  /// `unreported` is how many messages may be finished but unsignalled at a poll. A window lasts
  /// until it holds 32 times as many, which bounds the error of its rate to about 3%.
  rate_meter(const loop_args& args, std::uint64_t unreported, timed_windows& into) noexcept
      : window_(args.clock.to_ticks(std::chrono::milliseconds(1))),
        least_messages_(32 * unreported),
        margin_(args.margin),
        duration_(args.timed() ? args.duration : never / 2),
        timed_(args.timed()),
        in_bursts_(args.in_bursts),
        windows_(into.windows),
        since_(into.since) {}

  /// The first call starts the clock. The messages in its `total` are not counted.
  void count(ticks time, std::uint64_t total) noexcept {
    if (time >= next_update_) [[unlikely]]
      update_windows({time, total});
    latest_ = {time, total};
  }

  [[gnu::noinline]] void finish() noexcept {
    const mark end{timed_ ? std::max(now(), latest_.time) : latest_.time, latest_.total};
    if (stage_ != stage::idle) pass_margins(end);
    if (stage_ == stage::measuring) keep_remainder(end);
    stage_ = stage::last_margin;
  }

  /// Moves the windows up to `time` to `into`, which must be empty, and goes on measuring.
  void take_windows(ticks time, timed_windows& into) noexcept {
    if (stage_ != stage::measuring || time < latest_.time) return;
    // Ending at a completion keeps a burst in one piece. But 20 ms of silence must be counted.
    const bool on_completion = latest_.time > since_ && time - latest_.time < 20 * window_;
    const mark end{on_completion ? latest_.time : time, latest_.total};
    keep_remainder(end);
    std::swap(windows_, into.windows);
    into.since = std::exchange(since_, end.time);
    opened_ = end;
    opened_by_clock_ = !on_completion;
  }

  /// Reads the clock, since completions may have stopped coming.
  [[nodiscard]] bool time_is_up() const noexcept {
    return stage_ != stage::idle && now() >= started_ + duration_;
  }

 private:
  enum class stage : std::uint8_t { idle, first_margin, measuring, last_margin };

  struct mark {
    ticks time = 0;
    std::uint64_t total = 0;
  };

  [[nodiscard]] ticks opening() const noexcept { return started_ + margin_; }
  [[nodiscard]] ticks closing() const noexcept { return started_ + duration_ - margin_; }

  [[gnu::cold, gnu::noinline]] void update_windows(mark next) noexcept {
    if (stage_ == stage::idle) {
      latest_ = next;
      started_ = next.time;
      stage_ = stage::first_margin;
    }
    pass_margins(next);
    if (stage_ == stage::measuring && next.time >= opened_.time + window_ &&
        next.total - opened_.total >= least_messages_) {
      keep_window(next);
    }
    next_update_ = next.time + window_;
    if (stage_ == stage::first_margin) next_update_ = std::min(next_update_, opening());
    if (stage_ == stage::measuring) next_update_ = std::min(next_update_, closing());
  }

  void pass_margins(mark next) noexcept {
    if (stage_ == stage::first_margin && next.time >= opening()) {
      since_ = opening();
      opened_ = count_at(opening(), next);
      opened_by_clock_ = margin_ != 0;
      stage_ = stage::measuring;
    }
    if (stage_ == stage::measuring && next.time >= closing()) {
      keep_remainder(count_at(closing(), next));
      stage_ = stage::last_margin;
    }
  }

  /// The total at a time between the latest poll and the next. A completion may stand for many
  /// messages. On a busy link they are spread evenly. Under a rate limit they come at the end.
  [[nodiscard]] mark count_at(ticks time, mark next) const noexcept {
    if (in_bursts_ || next.time == latest_.time) return {time, latest_.total};
    const uint128 share =
        uint128{next.total - latest_.total} * (time - latest_.time) / (next.time - latest_.time);
    return {time, latest_.total + static_cast<std::uint64_t>(share)};
  }

  /// A window that the clock opened cannot be the peak: it may hold a burst without its pause.
  void keep_window(mark end) noexcept {
    if (std::exchange(opened_by_clock_, false)) {
      keep_remainder(end);
    } else {
      windows_.add_window(end.time - opened_.time, end.total - opened_.total);
    }
    opened_ = end;
  }

  void keep_remainder(mark end) noexcept {
    windows_.add_remainder(end.time - opened_.time, end.total - opened_.total);
  }

  mark latest_;
  ticks next_update_ = 0;
  mark opened_;
  ticks started_ = 0;
  stage stage_ = stage::idle;
  bool opened_by_clock_ = false;
  ticks window_;
  std::uint64_t least_messages_;
  ticks margin_;
  ticks duration_;
  bool timed_;
  bool in_bursts_;
  timeline& windows_;
  ticks& since_;
};

}  // namespace verbench::detail
