#pragma once
// How many untimed messages come before a row.

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <verbench/control/messages.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

/// Messages on each QP: 1,000, or 16 MiB if that is fewer. A paced run sends only 2.
inline std::uint64_t warmup_for(const settings& settings, std::uint32_t size) {
  const std::uint64_t usual =
      std::clamp<std::uint64_t>((16U << 20) / size, 2, settings.paced ? 2 : 1000);
  const std::uint64_t messages = std::max<std::uint64_t>(usual, settings.least_warmup);
  return settings.iterations == 0 ? messages : std::min(messages, settings.iterations_at(size));
}

inline constexpr std::chrono::milliseconds longest_warmup{500};

/// Splits a warm-up into growing steps, so that it can end early on a slow link. On a fast link,
/// 1,000 messages take steps of 2, 16, 144 and 838. Each step ends with a signalled WR.
class warmup_steps {
 public:
  /// --perform_warm_up fills the whole queue in one step, however long that takes.
  warmup_steps(const settings& settings, std::uint32_t size)
      : left_(warmup_for(settings, size)),
        group_(settings.least_warmup != 0
                   ? left_
                   : std::max(settings.signal_interval, settings.post_list)) {}

  /// Call this after each step, until one has `last` set. If time is up, that step has no messages.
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
