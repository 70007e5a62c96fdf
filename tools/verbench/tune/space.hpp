#pragma once
// The settings that may be tried, and how simple each one is.

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::tools::tuning {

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
  /// `defaults` is what a run with `given` used. A knob that `given` sets stays fixed.
  space(variant_id variant, std::uint32_t size, const setting& defaults, options given);

  [[nodiscard]] const setting& defaults() const { return defaults_; }
  [[nodiscard]] std::uint32_t size() const { return size_; }
  /// In the order in which to turn them: the likeliest gain first.
  [[nodiscard]] const std::vector<knob>& free_knobs() const { return free_; }

  /// What a knob of `within` would be without a flag of its own.
  [[nodiscard]] std::uint32_t usual(const setting& within, knob which) const;

  /// `from` with one knob set, and the free ones that depend on it made to suit. Nothing if that
  /// breaks a rule.
  [[nodiscard]] std::optional<setting> turned(setting from, knob which, std::uint32_t value) const;

  /// Paths that lead away from `from` along one knob, in steps of `factor`.
  [[nodiscard]] std::vector<std::vector<setting>> paths(const setting& from, knob which,
                                                        std::uint32_t factor) const;

  /// The number of flags that it takes, and a fraction for how far they stray. 0 for the defaults.
  [[nodiscard]] double complexity(const setting& of) const;

  /// The given options, with no more added than it takes to get `wanted`.
  [[nodiscard]] options options_for(const setting& wanted) const;

 private:
  [[nodiscard]] bool is_free(knob which) const;
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> steps(std::uint32_t from, knob which,
                                                              std::uint32_t factor) const;

  variant_id variant_;
  std::uint32_t size_;
  setting defaults_;
  options given_;
  std::vector<knob> free_;
};

}  // namespace verbench::tools::tuning
