#pragma once
// The clock that a NIC stamps its completions with, and its relation to the CPU's clock.

#include <infiniband/verbs.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/measure/clock.hpp>
#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// A free-running counter, as the device describes it.
struct nic_counter {
  std::uint64_t khz = 0;
  std::uint64_t mask = 0;  ///< The counter wraps to 0 after this value.

  [[nodiscard]] double ns_per_tick() const { return 1e6 / static_cast<double>(khz); }
};

/// The NIC's counter had the value `nic` at some instant between two readings of the CPU's clock.
struct clock_reading {
  ticks cpu_before = 0;
  std::uint64_t nic = 0;
  ticks cpu_after = 0;

  [[nodiscard]] ticks spread() const { return cpu_after - cpu_before; }
  [[nodiscard]] ticks cpu() const { return cpu_before + (spread() / 2); }
};

class nic_clock {
 public:
  /// Throws if the device has no timestamps, or cannot read the clock that they come from.
  explicit nic_clock(const port& device) : context_(device.context.get()) {
    const auto lacks = [&](bool lacking, const char* what) {
      if (!lacking) return;
      throw_unsupported(fmt::format("{} has no {}", device.label(), what),
                        "leave `nic_timestamps` out");
    };
    ibv_device_attr_ex found{};
    if (ibv_query_device_ex(context_, nullptr, &found) == 0)
      counter_ = {found.hca_core_clock, found.completion_timestamp_mask};
    lacks(counter_.khz == 0 || counter_.mask == 0, "completion timestamps");
    lacks(!try_read(), "way to read the clock of its completion timestamps");
  }

  static void check(const port& device) { [[maybe_unused]] const nic_clock usable(device); }

  [[nodiscard]] nic_counter counter() const { return counter_; }

  /// Each try crosses PCIe, and an interrupt can spoil it, so this takes the tightest of 16.
  [[nodiscard]] clock_reading read() const {
    clock_reading best{0, 0, never};
    for (int attempt = 0; attempt < 16; ++attempt) {
      const std::optional<clock_reading> next = try_read();
      if (!next) throw_failure("the NIC's clock can no longer be read", "see dmesg");
      if (next->spread() < best.spread()) best = *next;
    }
    return best;
  }

 private:
  /// `now()` alone may be executed before a slow load from the NIC has returned, or after it began.
  static ticks now_in_order() noexcept {
    const auto finish_loads = [] {
#ifdef __x86_64__
      asm volatile("lfence" ::: "memory");
#elif defined(__aarch64__)
      asm volatile("dsb ld; isb" ::: "memory");
#else
      std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
    };
    finish_loads();
    const ticks time = now();
    finish_loads();
    return time;
  }

  [[nodiscard]] std::optional<clock_reading> try_read() const {
    ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK, .raw_clock = {}};
    const ticks before = now_in_order();
    const int code = ibv_query_rt_values_ex(context_, &values);
    const ticks after = now_in_order();
    if (code != 0 || (values.comp_mask & IBV_VALUES_MASK_RAW_CLOCK) == 0) return std::nullopt;
    // Despite the type, this is a count of ticks. mlx4 and mlx5 put all of it in tv_nsec.
    const auto count = (static_cast<std::uint64_t>(values.raw_clock.tv_sec) * 1'000'000'000) +
                       static_cast<std::uint64_t>(values.raw_clock.tv_nsec);
    return clock_reading{before, count, after};
  }

  ibv_context* context_;
  nic_counter counter_;
};

/// Relates the NIC's timestamps to the CPU's clock, between two readings of both. It interpolates,
/// so a steady drift of one clock against the other causes no error.
class clock_relation {
 public:
  /// Throws if the counter did not run at about the rate that the device gave.
  clock_relation(nic_counter counter, timebase cpu, clock_reading first, clock_reading last)
      : counter_(counter),
        cpu_(cpu),
        first_(first),
        uncertainty_ns_((ns_of(std::max(first.spread(), last.spread())) / 2) +
                        counter.ns_per_tick()),
        cpu_span_ns_(cpu_ns(last.cpu())),
        nic_span_ns_(unwrapped_ns(last.nic, last.cpu())) {
    constexpr double worst_drift = 0.01;  // A working oscillator is a hundred times better.
    const double allowed_ns = (worst_drift * cpu_span_ns_) + (2 * uncertainty_ns_);
    if (nic_span_ns_ > 0 && std::abs(nic_span_ns_ - cpu_span_ns_) <= allowed_ns) return;
    throw_unusable(
        fmt::format("at its stated {} kHz, the NIC's clock counted {:.1f} us in {:.1f} us",
                    counter.khz, nic_span_ns_ / 1000, cpu_span_ns_ / 1000));
  }

  /// How far `delay_ns` can be wrong either way: half of the wider reading, and one NIC tick.
  [[nodiscard]] double uncertainty_ns() const { return uncertainty_ns_; }

  /// The time on the NIC's clock since the first reading. `polled` is any later time of the CPU's
  /// clock that is less than half a wrap away. Throws for a timestamp outside the two readings.
  [[nodiscard]] double nic_ns(std::uint64_t timestamp, ticks polled) const {
    const double ns = unwrapped_ns(timestamp, polled);
    if (ns >= -uncertainty_ns_ && ns <= nic_span_ns_ + uncertainty_ns_) return ns;
    throw_unusable(
        fmt::format("a completion's timestamp, {}, does not come from the NIC's clock, "
                    "which read {} just before the test",
                    timestamp, first_.nic));
  }

  /// From a completion to its poll. It can be negative, by up to the uncertainty.
  [[nodiscard]] double delay_ns(std::uint64_t timestamp, ticks polled) const {
    return cpu_ns(polled) - (nic_ns(timestamp, polled) * (cpu_span_ns_ / nic_span_ns_));
  }

 private:
  [[noreturn]] static void throw_unusable(const std::string& cause) {
    throw_failure(cause, "suspect the driver or the firmware, or leave `nic_timestamps` out");
  }

  [[nodiscard]] double ns_of(ticks count) const {
    return static_cast<double>(count) * cpu_.ns_per_tick();
  }

  [[nodiscard]] double cpu_ns(ticks time) const {
    return ns_of(time - std::min(time, first_.cpu()));
  }

  /// The CPU's clock tells how often the counter has wrapped. Only differences become doubles, so
  /// no precision is lost however long the NIC has been up.
  [[nodiscard]] double unwrapped_ns(std::uint64_t count, ticks near) const {
    const auto expected = static_cast<std::uint64_t>(cpu_ns(near) / counter_.ns_per_tick());
    const std::uint64_t ahead = (count - first_.nic - expected) & counter_.mask;
    const std::uint64_t behind = (0 - ahead) & counter_.mask;
    const double off = ahead <= behind ? static_cast<double>(ahead) : -static_cast<double>(behind);
    return (static_cast<double>(expected) + off) * counter_.ns_per_tick();
  }

  nic_counter counter_;
  timebase cpu_;
  clock_reading first_;
  double uncertainty_ns_;
  double cpu_span_ns_;
  double nic_span_ns_;
};

}  // namespace verbench::detail
