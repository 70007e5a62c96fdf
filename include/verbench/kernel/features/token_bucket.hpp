#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>

namespace verbench::detail {

/// Limits a sender's rate. Each QP earns a burst of messages once a period, and the QPs' periods
/// are staggered.
///
/// A burst is earned at the end of its period, so not even a short run exceeds the limit. A QP that
/// was held up catches up on at most 10 ms, so that it does not flood the link.
class token_bucket {
 public:
  explicit token_bucket(const loop_args& args)
      : burst_(args.features.burst),
        period_(args.features.burst_period),
        most_catch_up_(args.clock.to_ticks(std::chrono::milliseconds(10))),
        list_(args.post_list),
        buckets_(burst_ != 0 ? args.qps.size() : 0) {
    if (buckets_.empty()) return;
    const std::uint32_t first = args.first_batch(burst_);
    const ticks stagger =
        static_cast<ticks>(static_cast<double>(period_) * first / burst_) / buckets_.size();
    ticks due = std::max(now(), args.start);
    for (bucket& each : buckets_) each = {.due = due += stagger, .next = first};
  }

  /// How many messages the QP may post now.
  std::uint32_t allowance(std::size_t qp_index) noexcept {
    return buckets_.empty() ? unlimited : allowance_at(now(), qp_index);
  }

  std::uint32_t allowance_at(ticks time, std::size_t qp_index) noexcept {
    bucket& own = buckets_[qp_index];
    if (own.earned < list_ && time >= own.due) {
      own.earned += std::exchange(own.next, burst_);
      own.due = std::max(own.due, time - most_catch_up_) + period_;
    }
    return own.earned;
  }

  void spend(std::size_t qp_index, std::uint32_t messages) noexcept {
    if (!buckets_.empty()) buckets_[qp_index].earned -= messages;
  }

 private:
  struct bucket {
    ticks due = 0;
    std::uint32_t next = 0;  ///< The size of the burst that is earned at `due`.
    std::uint32_t earned = 0;
  };

  std::uint32_t burst_;
  ticks period_;
  ticks most_catch_up_;
  std::uint32_t list_;
  std::vector<bucket> buckets_;
};

}  // namespace verbench::detail
