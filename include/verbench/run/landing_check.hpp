#pragma once
// A PCIe write to a GPU can vanish without an error, so what arrived there is always read back.

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <verbench/setup/endpoint.hpp>

namespace verbench::detail {

/// For the arrivals that `payload` does not check, mostly because their content is unknown: marks
/// the memory before the traffic, and sees afterwards whether anything has overwritten the mark.
class landing_check {
 public:
  explicit landing_check(const endpoint& self) : memory_(self.payload.memory()) {
    const run_plan& plan = self.plan;
    const verb_kind verb = plan.variant.verb;
    // A write ping-pong reads every arrival back as it goes.
    if (memory_.cpu_accessible() || self.settings.data_validation || plan.polls_last_byte()) return;
    const bool has_own_check = plan.protocol == wire_protocol::native && !plan.variant.is_raw();
    const bool fetches = is_atomic(verb) || (verb == verb_kind::read && !has_own_check);
    // perftest's compare-and-swap need not change its target.
    const bool changes_target = verb != verb_kind::read && verb != verb_kind::compare_swap;
    const bool target_is_checked = has_own_check && (!self.settings.endless || is_write(verb));

    // Every message starts within the first cycle.
    const auto watch = [&](std::byte* start, std::size_t bytes) {
      parts_.emplace_back(start, std::min(bytes, std::size_t{2} * self.settings.cycle_bytes));
    };
    for (const qp_context& each : self.qps) {
      if (plan.sends() && fetches) watch(each.send_buffer, self.layout.send_bytes);
      if (plan.is_target() && changes_target && !target_is_checked)
        watch(each.target_buffer, self.layout.target_bytes);
    }
  }

  void mark() const {
    for (const buffer::range part : parts_)
      memory_.fill(part, [](std::span<std::byte> bytes) { std::ranges::fill(bytes, marker); });
  }

  [[nodiscard]] bool all_vanished() const {
    const auto is_untouched = [&](buffer::range part) {
      return std::ranges::all_of(memory_.read(part), [](std::byte each) { return each == marker; });
    };
    return !parts_.empty() && std::ranges::all_of(parts_, is_untouched);
  }

 private:
  static constexpr std::byte marker{0xfd};  ///< Not in the standard pattern.

  const buffer& memory_;
  std::vector<buffer::range> parts_;
};

}  // namespace verbench::detail
