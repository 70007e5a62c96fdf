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
class pacer {
 public:
  explicit pacer(const job& work)
      : burst_(work.rare.burst),
        period_(work.rare.burst_period),
        slack_(work.clock.to_ticks(std::chrono::milliseconds(10))),
        list_(work.post_list),
        accounts_(burst_ != 0 ? work.lanes.size() : 0) {
    if (accounts_.empty()) return;
    // As with signals, a count that does not divide evenly makes the first burst short.
    const auto first =
        static_cast<std::uint32_t>(work.timed() ? burst_ : ((work.count - 1) % burst_) + 1);
    const ticks turn =
        static_cast<ticks>(static_cast<double>(period_) * first / burst_) / accounts_.size();
    ticks due = std::max(now(), work.start);
    for (account& each : accounts_) each = {.due = due += turn, .next = first};
  }

  std::uint32_t allowance(std::size_t lane) noexcept {
    if (accounts_.empty()) return unlimited;
    account& own = accounts_[lane];
    if (const ticks time = now(); own.earned < list_ && time >= own.due) {
      own.earned += std::exchange(own.next, burst_);
      own.due = std::max(own.due, time - slack_) + period_;
    }
    return own.earned;
  }

  void spend(std::size_t lane, std::uint32_t messages) noexcept {
    if (!accounts_.empty()) accounts_[lane].earned -= messages;
  }

 private:
  struct account {
    ticks due = 0;
    std::uint32_t next = 0;
    std::uint32_t earned = 0;
  };

  std::uint32_t burst_;
  ticks period_;
  ticks slack_;
  std::uint32_t list_;
  std::vector<account> accounts_;
};

}  // namespace verbench::detail
