#pragma once
// When a flapping link is down. It depends only on the clock, so all processes agree.

#include <chrono>
#include <cstdint>
#include <optional>

namespace softnic {

using steady = std::chrono::steady_clock;

/// All zeros for a link that never flaps.
struct flap_schedule {
  steady::time_point first;
  steady::duration length{};
  steady::duration period{};  ///< 0 if it flaps only once.

  [[nodiscard]] bool ever() const { return length.count() != 0; }

  /// How many flaps have begun by then.
  [[nodiscard]] std::int64_t count(steady::time_point time) const {
    if (!ever() || time < first) return 0;
    return period.count() == 0 ? 1 : 1 + ((time - first) / period);
  }

  [[nodiscard]] bool was_down_between(steady::time_point from, steady::time_point to) const {
    const std::int64_t begun = count(to);
    return begun != 0 && from < start_of(begun - 1) + length;
  }
  [[nodiscard]] bool is_down(steady::time_point time) const { return was_down_between(time, time); }
  [[nodiscard]] bool is_down_now() const { return ever() && is_down(steady::now()); }

  /// When the link next goes down or comes up.
  [[nodiscard]] std::optional<steady::time_point> next_change(steady::time_point after) const {
    const std::int64_t begun = count(after);
    if (is_down(after)) return start_of(begun - 1) + length;
    if (!ever() || (begun != 0 && period.count() == 0)) return std::nullopt;
    return start_of(begun);
  }

  /// Flaps count from 0.
  [[nodiscard]] steady::time_point start_of(std::int64_t flap) const {
    return first + (period * flap);
  }
};

}  // namespace softnic
