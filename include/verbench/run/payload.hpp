#pragma once
// Fills the messages before a timed loop, and checks what arrived after it.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <thread>
#include <utility>

#include <verbench/control/messages.hpp>
#include <verbench/memory/pattern.hpp>
#include <verbench/run/loop_runner.hpp>

namespace verbench::detail {

/// For a device that completes WRs and moves no data, which shows the cost of the program alone.
/// A stray variable must never turn the check off on a NIC.
inline bool skips_data_check(const result& run) {
  const char* const value =
      std::getenv("VERBENCH_SKIP_DATA_CHECK");  // NOLINT(concurrency-mt-unsafe)
  return run.local.software && value != nullptr && std::string_view(value) == "1";
}

/// One side's message memory, at the size that the runner is set to.
class payload {
 public:
  explicit payload(const loop_runner& runner, std::span<const std::uint8_t> peer_pattern = {})
      : memory_(runner.memory()),
        args_(runner.args()),
        own_pattern_(runner.plan().opts.pattern),
        peer_pattern_(peer_pattern),
        verb_(runner.plan().variant.verb),
        extent_(std::max<std::size_t>(args_.size, args_.addresses.span)),
        sink_bytes_(is_send(verb_) ? extent_ + runner.settings().cycle_bytes : extent_),
        has_source_(runner.plan().sends()),
        has_sink_(runner.plan().is_target()) {
    if (is_atomic(verb_))
      peer_pattern_ = pattern({});  // Counters start at 0, whatever a peer says.
    if (is_send(verb_) && args_.srq != nullptr)
      qps_per_buffer_ = runner.settings().queue_pairs_per_thread();
    // The data of a read flows against the direction of its request.
    if (verb_ == verb_kind::read) {
      std::swap(source_, sink_);
      std::swap(has_source_, has_sink_);
    }
  }

  void fill_sources() const {
    if (!has_source_ || is_atomic(verb_)) return;
    const auto fill = [&](std::byte* start) {
      memory_.fill({start, args_.size}, [&](auto message) { own_pattern_.write(message); });
    };
    for (const qp_context& each : args_.qps) {
      for_each_slot(each.*source_, fill);
      if (args_.second_buffer_offset != 0) fill(each.send_buffer + args_.second_buffer_offset);
    }
  }

  void prepare() const {
    fill_sources();
    restart();
  }

  /// Whatever `inspect` finds after this arrived after this. Atomic counters keep their values.
  void forget_arrivals() const {
    if (!is_atomic(verb_)) return restart();
    if (!checks_atomic_results()) return;
    for (const qp_context& each : args_.qps) memory_.set({each.send_buffer, extent_}, all_ones);
  }

  /// Whether some QP has fetched no value into device memory since `forget_arrivals`.
  [[nodiscard]] bool lacks_atomic_results() const {
    return checks_atomic_results() && std::ranges::any_of(args_.qps, [&](const qp_context& each) {
             return memory_.holds_only({each.send_buffer, extent_}, all_ones);
           });
  }

  [[nodiscard]] message::payload_check inspect() const {
    message::payload_check check;
    for (std::size_t i = 0; has_sink_ && i < args_.qps.size(); i += qps_per_buffer_) {
      const qp_context& each = args_.qps[i];
      if (is_atomic(verb_)) {
        check.atomic_counter = check.atomic_counter.value_or(0) + sum_of_counters(each);
      } else {
        check.intact_bytes = std::min(check.intact_bytes.value_or(args_.size), intact_bytes(each));
      }
    }
    return check;
  }

  /// Whether `clear_arrivals` and `best_intact_bytes` are safe while a loop runs. They are if
  /// messages arrive at fixed addresses, and the loop does not poll those addresses.
  [[nodiscard]] bool can_clear_while_running() const {
    return has_sink_ && (is_write(verb_) || verb_ == verb_kind::read) &&
           args_.second_buffer_offset == 0;
  }

  void clear_arrivals() const {
    if (!has_sink_) return;
    for (const qp_context& each : args_.qps) {
      // Cleared memory must not pass for a message.
      if (peer_pattern_.starts_with_zero()) {
        memory_.set({each.*sink_, sink_bytes_}, all_ones);
      } else {
        memory_.clear({each.*sink_, sink_bytes_});
      }
    }
  }

  /// The intact bytes of the best message on any QP.
  [[nodiscard]] std::uint32_t best_intact_bytes() const {
    std::uint32_t best = 0;
    for (const qp_context& each : args_.qps) best = std::max(best, best_in_ring(each));
    return best;
  }

 private:
  static constexpr std::byte all_ones{0xff};

  [[nodiscard]] bool checks_atomic_results() const {
    return is_atomic(verb_) && has_source_ && !memory_.cpu_accessible();
  }

  void for_each_slot(std::byte* base, const auto& visit) const {
    ring_offset at;
    do {
      visit(base + at.offset);
      at.advance(args_.addresses);
    } while (at.offset != 0);
  }

  void restart() const {
    for (qp_context& each : args_.qps) each.next_request = {};
    clear_arrivals();
  }

  [[nodiscard]] std::uint32_t best_in_ring(const qp_context& each) const {
    std::size_t best = 0;
    for_each_slot(each.*sink_, [&](std::byte* start) {
      best = std::max(best, peer_pattern_.intact_prefix(memory_.read({start, args_.size})));
    });
    return static_cast<std::uint32_t>(best);
  }

  [[nodiscard]] std::uint64_t sum_of_counters(const qp_context& each) const {
    const std::span counters = memory_.read({each.target_buffer, extent_});
    std::uint64_t sum = 0;
    for (std::size_t offset = 0; offset < extent_; offset += atomic_bytes) {
      std::uint64_t word = 0;
      std::memcpy(&word, &counters[offset], sizeof word);
      sum += word;
    }
    return sum;
  }

  [[nodiscard]] std::uint32_t intact_bytes(const qp_context& each) const {
    // UC may have lost the write to any one slot.
    if (args_.lossy && is_write(verb_) && args_.addresses.span != 0) return best_in_ring(each);
    const std::span message = memory_.read({each.*sink_ + each.last_arrival, args_.size});
    std::size_t intact = peer_pattern_.intact_prefix(message);
    // In a write ping-pong, the last byte holds the number of the round trip.
    if (args_.second_buffer_offset != 0 && intact >= message.size() - 1)
      intact = message.size() - (message.back() == each.last_byte ? 0 : 1);
    return static_cast<std::uint32_t>(intact);
  }

  const buffer& memory_;
  const loop_args& args_;
  pattern own_pattern_;
  pattern peer_pattern_;
  verb_kind verb_;
  std::size_t extent_;
  std::size_t sink_bytes_;
  bool has_source_;
  bool has_sink_;
  std::byte* qp_context::* source_ = &qp_context::send_buffer;
  std::byte* qp_context::* sink_ = &qp_context::target_buffer;
  std::size_t qps_per_buffer_ = 1;  ///< An SRQ's receives all use the buffer of its first QP.
};

/// A write gives its target no completion, so the control message may overtake the last write.
inline message::payload_check inspect_when_landed(const loop_runner& runner,
                                                  const payload& memory) {
  if (skips_data_check(runner.run())) return {};
  const loop_args& args = runner.args();
  const deadline give_up = after(late_message_wait);
  message::payload_check found = memory.inspect();
  while (is_write(runner.plan().variant.verb) &&
         found.intact_bytes.value_or(args.size) != args.size && !expired(give_up)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    found = memory.inspect();
  }
  return found;
}

}  // namespace verbench::detail
