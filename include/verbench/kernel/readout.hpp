#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <verbench/kernel/loop_args.hpp>
#include <verbench/kernel/rate_meter.hpp>
#include <verbench/measure/disturbance.hpp>
#include <verbench/measure/sampler.hpp>

namespace verbench::detail {

/// Lets another thread, the observer, read what a running loop has measured since the last reading.
///
/// The observer asks, and the loop answers on its cold path, by swapping its histogram and
/// timelines for empty ones. So the hot path needs no atomic, and each sample is in exactly one
/// reading. From `ask` until the answer, only the loop touches the members. At other times only the
/// observer does.
class alignas(false_sharing_bytes) readout {
 public:
  // The loop's thread calls these before it begins.

  [[gnu::noinline]] void attach(loop_result& found, const std::uint64_t& sent,
                                const std::uint64_t& received, sampler* round_trips = nullptr) {
    found_ = &found;
    sent_ = &sent;
    received_ = &received;
    round_trips_ = round_trips;
    usage_.emplace();
  }
  void attach_sending(rate_meter& source) { meters_.emplace_back(&source, &reading_.sending); }
  void attach_receiving(rate_meter& source) { meters_.emplace_back(&source, &reading_.receiving); }
  void attach_port(rate_meter& source) {
    reading_.sending_by_port.reserve(2);  // `meters_` points into this vector.
    meters_.emplace_back(&source, &reading_.sending_by_port.emplace_back());
  }

  [[gnu::noinline]] void answer_if_asked() noexcept {
    if (state_.load(std::memory_order_acquire) != state::asked || !usage_) return;
    const ticks time = now();
    for (const auto& [source, into] : meters_) source->take_windows(time, *into);
    if (round_trips_ != nullptr) round_trips_->swap_samples(spare_);
    reading_.sent = *sent_ - std::exchange(sent_before_, *sent_);
    reading_.received = *received_ - std::exchange(received_before_, *received_);
    reading_.handled = reading_.sent + reading_.received;
    reading_.sampled_time =
        found_->sampled_time - std::exchange(sampled_before_, found_->sampled_time);
    usage_->add_to(reading_.cpu_ns, reading_.disturbed);
    state_.store(state::answered, std::memory_order_release);
  }

  // The observer calls these.

  void ask() noexcept { state_ = state::asked; }

  [[nodiscard]] bool has_answer() const noexcept { return state_ == state::answered; }

  /// Call it once the loop has answered.
  loop_result take() {
    spare_.flush();
    loop_result taken = reading_;
    reading_.round_trips = {};
    reading_.cpu_ns = 0;
    reading_.disturbed = {};
    for (const auto& [source, into] : meters_) *into = {};
    state_ = state::idle;
    return taken;
  }

 private:
  enum class state : std::uint8_t { idle, asked, answered };

  std::atomic<state> state_ = state::idle;
  loop_result reading_;
  sampler spare_{reading_.round_trips};
  std::vector<std::pair<rate_meter*, timed_windows*>> meters_;
  loop_result* found_ = nullptr;
  sampler* round_trips_ = nullptr;
  const std::uint64_t* sent_ = nullptr;
  const std::uint64_t* received_ = nullptr;
  std::uint64_t sent_before_ = 0;
  std::uint64_t received_before_ = 0;
  ticks sampled_before_ = 0;
  std::optional<thread_usage> usage_;
};

}  // namespace verbench::detail
