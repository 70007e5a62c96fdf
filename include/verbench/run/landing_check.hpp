#pragma once
// A PCIe write to a GPU can vanish without an error, so what arrived there is always read back.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <verbench/setup/endpoint.hpp>

namespace verbench::detail {

/// For the arrivals that `payload` does not check, mostly because their content is unknown: marks
/// the memory before the traffic, and sees afterwards whether anything has overwritten the mark.
class landing_check {
 public:
  explicit landing_check(const endpoint& self)
      : memory_(self.payload.memory()), largest_(self.settings.sizes.back()) {
    const run_plan& plan = self.plan;
    const verb_kind verb = plan.variant.verb;
    // A write ping-pong reads every arrival back as it goes.
    // Each row with rings of requests ends with validated ones.
    if (memory_.cpu_accessible() || self.settings.data_validation || plan.polls_last_byte() ||
        self.settings.uses_rings())
      return;
    const bool has_own_check = plan.protocol == wire_protocol::native && !plan.variant.is_raw();
    const bool fetches = is_atomic(verb) || (verb == verb_kind::read && !has_own_check);
    // A compare-and-swap changes nothing if it is perftest's, or if it has overtaken another.
    const bool swaps_in_order = has_own_check && !plan.unordered() && !self.settings.out_of_order;
    const bool changes_target =
        verb == verb_kind::compare_swap ? swaps_in_order : verb != verb_kind::read;
    const bool target_is_checked = has_own_check && (!self.settings.endless || is_write(verb));
    const bool watches_target = plan.is_target() && changes_target && !target_is_checked;

    // Every message starts within the first cycle.
    const std::size_t near_start = std::size_t{2} * self.settings.cycle_bytes;
    for (const qp_context& each : self.qps) {
      if (plan.sends() && fetches)
        starts_.emplace_back(each.send_buffer, std::min(self.layout.send_bytes, near_start));
      if (!watches_target) continue;
      (is_atomic(verb) ? counters_ : starts_)
          .emplace_back(each.target_buffer, std::min(self.layout.target_bytes, near_start));
      if (is_write(verb) && largest_ > near_start)
        ends_.push_back(buffer::range(each.target_buffer, largest_).last(64));
    }
  }

  /// Counters keep their values, which every atomic changes.
  void mark() {
    for (const buffer::range part : starts_) memory_.set(part, marker);
    for (const buffer::range part : ends_) memory_.set(part, marker);
    counters_before_ = read_counters();
  }

  /// Call this when messages of `size` have arrived since `mark`.
  [[nodiscard]] bool vanished(std::uint32_t size) const {
    return is_untouched(starts_) || (size == largest_ && is_untouched(ends_)) ||
           (!counters_.empty() && read_counters() == counters_before_);
  }

 private:
  static constexpr std::byte marker{0xfd};  ///< Not in the standard pattern.

  [[nodiscard]] bool is_untouched(std::span<const buffer::range> parts) const {
    return !parts.empty() && std::ranges::all_of(parts, [&](buffer::range part) {
      return memory_.holds_only(part, marker);
    });
  }

  [[nodiscard]] std::vector<std::byte> read_counters() const {
    std::vector<std::byte> all;
    for (const buffer::range part : counters_) {
      const std::span now = memory_.read(part);
      all.insert(all.end(), now.begin(), now.end());
    }
    return all;
  }

  const buffer& memory_;
  std::uint32_t largest_;
  std::vector<buffer::range> starts_;
  /// The ends of the largest writes. Their target cannot tell one size of a sweep from the next.
  std::vector<buffer::range> ends_;
  std::vector<buffer::range> counters_;
  std::vector<std::byte> counters_before_;
};

}  // namespace verbench::detail
