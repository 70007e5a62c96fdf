#pragma once
// How many untimed messages come before a row.

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <verbench/control/messages.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// On each queue pair: 1,000, or 16 MiB if that is less, or just 2 where each one is waited for.
inline std::uint64_t warmup_for(const settings& chosen, std::uint32_t size) {
  const std::uint64_t usual =
      std::clamp<std::uint64_t>((16U << 20) / size, 2, chosen.paced ? 2 : 1000);
  const std::uint64_t messages = std::max<std::uint64_t>(usual, chosen.least_warmup);
  return chosen.iterations == 0 ? messages : std::min(messages, chosen.iterations_at(size));
}

inline constexpr std::chrono::milliseconds longest_warmup{500};

/// Cuts a warm-up into growing steps, so that it can end early on a slow link. For 1,000 messages
/// on a fast one: 2, 16, 144, 838. A step is whole groups of messages, each with one completion.
class warmup_steps {
 public:
  /// --perform_warm_up asks for a full queue, whatever that takes.
  warmup_steps(const settings& chosen, std::uint32_t size)
      : left_(warmup_for(chosen, size)),
        group_(chosen.least_warmup != 0 ? left_
                                        : std::max(chosen.signal_interval, chosen.post_list)) {}

  /// Call it as each step ends, until one is the last. Out of time, that one is of no messages.
  message::warmup_step next() {
    const std::chrono::duration<double> spent = steady_now() - began_;
    if (done_ != 0 && spent >= longest_warmup) return {0, true};
    std::uint64_t count = std::max<std::uint64_t>(((left_ - 1) % group_) + 1, group_ == 1 ? 2 : 1);
    if (done_ != 0) {
      const double affordable = std::min(8.0, (longest_warmup - spent) / spent);
      const auto wanted = static_cast<std::uint64_t>(affordable * static_cast<double>(done_));
      count = std::max<std::uint64_t>(wanted / group_, 1) * group_;
    }
    count = std::min(count, left_);
    done_ += count;
    left_ -= count;
    return {count, left_ == 0};
  }

 private:
  std::uint64_t left_;
  std::uint64_t group_;
  std::uint64_t done_ = 0;
  deadline began_ = steady_now();
};

}  // namespace verbench::detail
