#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>

namespace verbench::detail {

/// Limits a sender's rate: each lane earns a burst of messages once a period, the lanes in turn.
///
/// A burst is earned at the end of its period, so no run beats the limit, however short. A lane
/// that was held up makes good 10 ms at most, or it would flood the link.
class token_bucket {
 public:
  explicit token_bucket(const loop_args& args)
      : burst_(args.features.burst),
        period_(args.features.burst_period),
        slack_(args.clock.to_ticks(std::chrono::milliseconds(10))),
        list_(args.post_list),
        accounts_(burst_ != 0 ? args.qps.size() : 0) {
    if (accounts_.empty()) return;
    // As with signals, a count that does not divide evenly makes the first burst short.
    const auto first =
        static_cast<std::uint32_t>(args.timed() ? burst_ : ((args.count - 1) % burst_) + 1);
    const ticks turn =
        static_cast<ticks>(static_cast<double>(period_) * first / burst_) / accounts_.size();
    ticks due = std::max(now(), args.start);
    for (side_counts& each : accounts_) each = {.due = due += turn, .next = first};
  }

  std::uint32_t allowance(std::size_t qp_index) noexcept {
    if (accounts_.empty()) return unlimited;
    side_counts& own = accounts_[qp_index];
    if (const ticks time = now(); own.earned < list_ && time >= own.due) {
      own.earned += std::exchange(own.next, burst_);
      own.due = std::max(own.due, time - slack_) + period_;
    }
    return own.earned;
  }

  void spend(std::size_t qp_index, std::uint32_t messages) noexcept {
    if (!accounts_.empty()) accounts_[qp_index].earned -= messages;
  }

 private:
  struct side_counts {
    ticks due = 0;
    std::uint32_t next = 0;
    std::uint32_t earned = 0;
  };

  std::uint32_t burst_;
  ticks period_;
  ticks slack_;
  std::uint32_t list_;
  std::vector<side_counts> accounts_;
};

}  // namespace verbench::detail
