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

/// Room for all that a queue can hold, within reason: one poll then leaves no backlog to be
/// mistaken for speed in the next window.
inline std::vector<ibv_wc> completion_batch(const loop_args& args, std::size_t queue_capacity) {
  if (args.poll_batch != 0) return std::vector<ibv_wc>(args.poll_batch);
  return std::vector<ibv_wc>(std::clamp<std::size_t>(queue_capacity, 1, 4096));
}

/// Cuts a stream of completions into windows, and keeps those between a timed run's margins.
///
/// A window ends on the first completion at least 1 ms after it began, so that completions which
/// come in lumps are not split between windows by chance. The margins alone are set by the clock,
/// so a timed run counts its idle time too.
class rate_meter {
 public:
  /// `unreported` is how many messages may be done and not yet known at a poll.
  /// Windows stretch until that is a small part of them.
  rate_meter(const loop_args& args, std::uint64_t unreported, timed_windows& into) noexcept
      : window_(args.clock.to_ticks(std::chrono::milliseconds(1))),
        least_messages_(32 * unreported),
        margin_(args.margin),
        duration_(args.timed() ? args.duration : never / 2),
        timed_(args.timed()),
        in_bursts_(args.in_bursts),
        windows_(into.windows),
        since_(into.since) {}

  /// The first call starts the clock. Whatever it already counts is left out.
  void count(ticks time, std::uint64_t total) noexcept {
    if (time >= next_look_) [[unlikely]]
      look({time, total});
    latest_ = {time, total};
  }

  void finish() noexcept {
    const mark end{timed_ ? std::max(now(), latest_.time) : latest_.time, latest_.total};
    if (stage_ != stage::idle) pass_margins(end);
    if (stage_ == stage::measuring) keep_remainder(end);
    stage_ = stage::tail;
  }

  /// Swaps the windows up to `time` for the empty ones of `into`, and goes on from there.
  void hand_over(ticks time, timed_windows& into) noexcept {
    if (stage_ != stage::measuring || time < latest_.time) return;
    // Ending on a completion keeps whole bursts together. A longer silence belongs to the row.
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
  enum class stage : std::uint8_t { idle, lead, measuring, tail };

  struct mark {
    ticks time = 0;
    std::uint64_t total = 0;
  };

  [[nodiscard]] ticks opening() const noexcept { return started_ + margin_; }
  [[nodiscard]] ticks closing() const noexcept { return started_ + duration_ - margin_; }

  [[gnu::cold, gnu::noinline]] void look(mark next) noexcept {
    if (stage_ == stage::idle) {
      latest_ = next;
      started_ = next.time;
      stage_ = stage::lead;
    }
    pass_margins(next);
    if (stage_ == stage::measuring && next.time >= opened_.time + window_ &&
        next.total - opened_.total >= least_messages_) {
      keep_window(next);
    }
    next_look_ = next.time + window_;
    if (stage_ == stage::lead) next_look_ = std::min(next_look_, opening());
    if (stage_ == stage::measuring) next_look_ = std::min(next_look_, closing());
  }

  void pass_margins(mark next) noexcept {
    if (stage_ == stage::lead && next.time >= opening()) {
      since_ = opening();
      opened_ = count_at(opening(), next);
      opened_by_clock_ = margin_ != 0;
      stage_ = stage::measuring;
    }
    if (stage_ == stage::measuring && next.time >= closing()) {
      keep_remainder(count_at(closing(), next));
      stage_ = stage::tail;
    }
  }

  /// For an instant between the latest poll and the next. One completion may stand for many
  /// messages, and on a busy link those went evenly. A burst's went just before it.
  [[nodiscard]] mark count_at(ticks time, mark next) const noexcept {
    if (in_bursts_ || next.time == latest_.time) return {time, latest_.total};
    const uint128 share =
        uint128{next.total - latest_.total} * (time - latest_.time) / (next.time - latest_.time);
    return {time, latest_.total + static_cast<std::uint64_t>(share)};
  }

  /// A window that did not begin on a completion may hold a burst without the wait for it.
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
  ticks next_look_ = 0;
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
