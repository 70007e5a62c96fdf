#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <verbench/measure/clock.hpp>
#include <verbench/measure/result.hpp>

namespace verbench::detail {

/// Completions over time, in bounded memory, with the best window's rate.
class timeline {
 public:
  static constexpr std::size_t max_intervals = 1024;

  timeline() { intervals_.reserve(max_intervals); }

  /// A window of full length, which may be the peak. Never allocates.
  void add_window(ticks length, std::uint64_t messages) noexcept {
    const stretch window{length, messages};
    if (window.faster_than(peak_)) peak_ = window;
    if (windows_in_last_ == windows_per_interval_) begin_interval();
    intervals_.back() += window;
    ++windows_in_last_;
  }

  /// The end of a run, too short to say anything about the peak.
  void add_remainder(ticks length, std::uint64_t messages) noexcept {
    if (intervals_.empty()) begin_interval();
    intervals_.back() += {length, messages};
  }

  [[nodiscard]] throughput summarise(const timebase& clock) const {
    throughput summary;
    stretch so_far;
    for (const stretch& part : intervals_) {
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
  struct stretch {
    ticks length = 0;
    std::uint64_t messages = 0;

    stretch& operator+=(const stretch& other) noexcept {
      length += other.length;
      messages += other.messages;
      return *this;
    }
    [[nodiscard]] bool faster_than(const stretch& other) const noexcept {
      return static_cast<double>(messages) * static_cast<double>(other.length) >
             static_cast<double>(other.messages) * static_cast<double>(length);
    }
  };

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

  std::vector<stretch> intervals_;
  stretch peak_{1, 0};
  std::uint64_t windows_per_interval_ = 1;
  std::uint64_t windows_in_last_ = 1;
};

}  // namespace verbench::detail
