#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::detail {

/// Messages over time, and the fastest window. Memory is bounded: when the list of intervals is
/// full, neighbours are merged in pairs.
class timeline {
 public:
  static constexpr std::size_t max_intervals = 1024;

  struct period {
    ticks length = 0;
    std::uint64_t messages = 0;

    period& operator+=(const period& other) noexcept {
      length += other.length;
      messages += other.messages;
      return *this;
    }
    [[nodiscard]] bool faster_than(const period& other) const noexcept {
      return static_cast<double>(messages) * static_cast<double>(other.length) >
             static_cast<double>(other.messages) * static_cast<double>(length);
    }
  };

  timeline() { intervals_.reserve(max_intervals); }

  /// Adds a window of full length, which may be the peak. Never allocates.
  void add_window(ticks length, std::uint64_t messages) noexcept {
    const period window{length, messages};
    if (window.faster_than(peak_)) peak_ = window;
    if (windows_in_last_ == windows_per_interval_) begin_interval();
    intervals_.back() += window;
    ++windows_in_last_;
  }

  /// Adds time and messages to the latest interval. They never count as the peak.
  void add_remainder(ticks length, std::uint64_t messages) noexcept {
    if (intervals_.empty()) begin_interval();
    intervals_.back() += {length, messages};
  }

  [[nodiscard]] std::span<const period> intervals() const { return intervals_; }

  [[nodiscard]] throughput summarise(const timebase& clock) const {
    throughput summary;
    period so_far;
    for (const period& part : intervals_) {
      so_far += part;
      const std::uint64_t end_ns = clock.to_ns(so_far.length);
      summary.intervals.push_back({end_ns - summary.duration_ns, part.messages});
      summary.duration_ns = end_ns;
    }
    summary.messages = so_far.messages;
    const double best_window = static_cast<double>(peak_.messages) * 1e9 /
                               (static_cast<double>(peak_.length) * clock.ns_per_tick());
    summary.peak_per_s = std::max(best_window, summary.average_per_s());
    return summary;
  }

 private:
  void begin_interval() noexcept {
    if (intervals_.size() == max_intervals) merge_pairs();
    intervals_.emplace_back();
    windows_in_last_ = 0;
  }

  void merge_pairs() noexcept {
    for (std::size_t i = 0; i < max_intervals / 2; ++i) {
      intervals_[i] = intervals_[2 * i];
      intervals_[i] += intervals_[(2 * i) + 1];
    }
    intervals_.resize(max_intervals / 2);
    windows_per_interval_ *= 2;
  }

  std::vector<period> intervals_;
  period peak_{1, 0};
  std::uint64_t windows_per_interval_ = 1;
  std::uint64_t windows_in_last_ = 1;
};

/// A timeline and the time at which it starts.
struct timed_windows {
  timeline windows;
  ticks since = 0;

  /// Assumes a constant rate within each interval.
  [[nodiscard]] double messages_before(ticks time) const {
    double messages = 0;
    ticks begin = since;
    for (const auto [length, count] : windows.intervals()) {
      if (time < begin + length) {
        const auto share = static_cast<double>(time - std::min(time, begin)) /
                           static_cast<double>(std::max<ticks>(length, 1));
        return messages + (static_cast<double>(count) * share);
      }
      messages += static_cast<double>(count);
      begin += length;
    }
    return messages;
  }
};

/// Adds the sum of timelines that ran at the same time, from the first start to the last end.
inline void add_concurrent(std::span<const timed_windows* const> parts, timed_windows& into) {
  ticks begin = never;
  ticks end = 0;
  std::size_t windows = 0;
  for (const timed_windows* part : parts) {
    if (part->windows.intervals().empty()) continue;
    ticks own_end = part->since;
    for (const timeline::period& each : part->windows.intervals()) own_end += each.length;
    begin = std::min(begin, part->since);
    end = std::max(end, own_end);
    windows = std::max(windows, part->windows.intervals().size());
  }
  if (windows == 0) return;

  into.since = begin;
  timeline::period so_far;
  for (std::size_t i = 1; i <= windows; ++i) {
    const ticks length = i == windows ? end - begin : (end - begin) / windows * i;
    double messages = 0;
    for (const timed_windows* part : parts) messages += part->messages_before(begin + length);
    const timeline::period next{length, static_cast<std::uint64_t>(messages)};
    if (windows == 1) {
      into.windows.add_remainder(next.length, next.messages);
    } else {
      into.windows.add_window(next.length - so_far.length, next.messages - so_far.messages);
    }
    so_far = next;
  }
}

}  // namespace verbench::detail
