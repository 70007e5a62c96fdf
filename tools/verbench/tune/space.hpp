#pragma once
// The settings that may be tried, and how simple each one is.

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::tools::tune {

/// The values in force in one run.
struct setting {
  std::uint32_t post_list = 1;
  std::uint32_t signal_interval = 1;
  std::uint32_t inline_size = 0;
  std::uint32_t depth = 1;
  std::uint32_t queue_pairs = 1;
  std::uint32_t extended_posting = 0;  ///< 1 for ibv_wr_*.

  friend auto operator<=>(const setting&, const setting&) = default;
};

using knob = std::uint32_t setting::*;

class space {
 public:
  /// `defaults` is what a run with `user_opts` used. A knob that `user_opts` sets stays fixed.
  space(variant_id variant, std::uint32_t size, const setting& defaults, options user_opts);

  [[nodiscard]] const setting& defaults() const { return defaults_; }
  [[nodiscard]] std::uint32_t size() const { return size_; }
  /// The knobs that may vary. The one most likely to give a gain comes first.
  [[nodiscard]] const std::vector<knob>& free_knobs() const { return free_; }

  /// The default of one knob, given the other knobs of `within`.
  [[nodiscard]] std::uint32_t usual(const setting& within, knob which) const;

  /// `from` with one knob changed, and the free knobs that depend on it adjusted. Empty if the
  /// result is illegal.
  [[nodiscard]] std::optional<setting> with_knob(setting from, knob which,
                                                 std::uint32_t value) const;

  /// Lists of settings that move one knob up or down from `from`, by `factor` at each step.
  [[nodiscard]] std::vector<std::vector<setting>> paths(const setting& from, knob which,
                                                        std::uint32_t factor) const;

  /// The number of flags that the setting needs, plus a little for their distance from the
  /// defaults.
  [[nodiscard]] double complexity(const setting& of) const;

  /// The user's options, plus the fewest that give `wanted`.
  [[nodiscard]] options options_for(const setting& wanted) const;

 private:
  [[nodiscard]] bool is_free(knob which) const;
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> steps(std::uint32_t from, knob which,
                                                              std::uint32_t factor) const;

  variant_id variant_;
  std::uint32_t size_;
  setting defaults_;
  options user_opts_;
  std::vector<knob> free_;
};

}  // namespace verbench::tools::tune
