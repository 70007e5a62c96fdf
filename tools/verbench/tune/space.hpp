#pragma once
// The settings that may be tried, and how simple each one is.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <compare>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <verbench/config/options.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/variant/knob_rules.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::tools::tune {

constexpr std::uint32_t number_of(posting_api api) { return static_cast<std::uint32_t>(api); }

/// The values in force in one run.
struct setting {
  std::uint32_t post_list = 1;
  std::uint32_t signal_interval = 1;
  std::uint32_t inline_size = 0;
  std::uint32_t depth = 1;
  std::uint32_t queue_pairs = 1;
  std::uint32_t posting = number_of(posting_api::post_send);

  friend auto operator<=>(const setting&, const setting&) = default;
};

inline setting setting_of(const settings& chosen) {
  return {.post_list = chosen.post_list,
          .signal_interval = chosen.signal_interval,
          .inline_size = chosen.inline_size,
          .depth = chosen.tx_depth,
          .queue_pairs = chosen.queue_pairs,
          .posting = number_of(chosen.posting())};
}

using knob = std::uint32_t setting::*;

struct numeric_knob {
  knob which;
  options::number options::* option;
  std::uint32_t most;  ///< The largest value that the search tries.
};

inline constexpr std::array numeric_knobs{
    numeric_knob{&setting::post_list, &options::post_list, 256},
    numeric_knob{&setting::inline_size, &options::inline_size, 1024},
    numeric_knob{&setting::signal_interval, &options::signal_interval, 1024},
    numeric_knob{&setting::depth, &options::tx_depth, 4096},
    numeric_knob{&setting::queue_pairs, &options::queue_pairs, 16},
};

class space {
 public:
  /// `defaults` is what a run with `user_opts` used. A knob that `user_opts` sets stays fixed.
  space(variant_id variant, std::uint32_t size, const setting& defaults, options user_opts,
        bool on_mlx5 = false)
      : variant_(variant), size_(size), defaults_(defaults), user_opts_(std::move(user_opts)) {
    for (const numeric_knob& each : numeric_knobs) {
      const bool matters = each.which == &setting::inline_size
                               ? !is_read_or_atomic(variant.verb) && size <= each.most
                               : variant.test == test_kind::bandwidth;
      if (matters && !(user_opts_.*each.option)) free_.push_back(each.which);
    }
    if (detail::posting_of(user_opts_) != posting_api::automatic) return;
    const transport_traits transport = variant.transport();
    if (!transport.needs_wr_api(variant.verb)) apis_.push_back({number_of(posting_api::post_send)});
    if (defaults.posting == number_of(posting_api::wr)) apis_.push_back({defaults.posting});
    // With --posting auto, only the APIs that it could choose are tried.
    if (on_mlx5 && transport.posts_directly && !user_opts_.posting)
      apis_.push_back({number_of(posting_api::direct)});
    if (apis_.size() > 1) free_.push_back(&setting::posting);
  }

  [[nodiscard]] const setting& defaults() const { return defaults_; }
  [[nodiscard]] std::uint32_t size() const { return size_; }
  /// The knobs that may vary. The one most likely to give a gain comes first.
  [[nodiscard]] const std::vector<knob>& free_knobs() const { return free_; }

  /// The default of one knob, given the other knobs of `within`.
  [[nodiscard]] std::uint32_t usual(const setting& within, knob which) const {
    if (!is_free(which)) return defaults_.*which;
    if (which == &setting::depth) return std::max(defaults_.depth, within.post_list);
    if (which != &setting::signal_interval) return defaults_.*which;
    return within.post_list > 1 ? within.post_list
                                : std::min(defaults_.signal_interval, within.depth);
  }

  /// `from` with one knob changed, and the free knobs that depend on it adjusted. Empty if the
  /// result is illegal.
  [[nodiscard]] std::optional<setting> with_knob(setting from, knob which,
                                                 std::uint32_t value) const {
    const bool interval_follows = which != &setting::signal_interval &&
                                  (which == &setting::post_list ||
                                   from.signal_interval == usual(from, &setting::signal_interval));
    if (which == &setting::post_list && value > 1 && !is_free(&setting::signal_interval))
      value = (value + from.signal_interval - 1) / from.signal_interval * from.signal_interval;
    from.*which = value;
    // With room for only one batch, the send queue would be empty before each post.
    const bool sets_batch = which == &setting::post_list || which == &setting::signal_interval;
    if (sets_batch && is_free(&setting::depth) && value != usual(from, which))
      from.depth = std::max(from.depth, 2 * value);
    if (interval_follows) from.signal_interval = usual(from, &setting::signal_interval);
    const knobs fixed{.post_list = from.post_list,
                      .signal_interval = from.signal_interval,
                      .depth = from.depth,
                      .inline_size = from.inline_size};
    return why_illegal(variant_, fixed).empty() ? std::optional(from) : std::nullopt;
  }

  /// Lists of settings that move one knob up or down from `from`, by `factor` at each step.
  [[nodiscard]] std::vector<std::vector<setting>> paths(const setting& from, knob which,
                                                        std::uint32_t factor) const {
    std::vector<std::vector<setting>> found;
    std::vector<setting> seen{from};
    for (const std::vector<std::uint32_t>& values : steps(from.*which, which, factor)) {
      std::vector<setting>& path = found.emplace_back();
      for (const std::uint32_t value : values) {
        const std::optional<setting> next = with_knob(from, which, value);
        if (!next || std::ranges::find(seen, *next) != seen.end()) continue;
        seen.push_back(*next);
        path.push_back(*next);
      }
    }
    return found;
  }

  /// The number of flags that the setting needs, plus a little for their distance from the
  /// defaults.
  [[nodiscard]] double complexity(const setting& of) const {
    double total = 0;
    for (const knob which : free_) {
      if (of.*which == usual(of, which)) continue;
      total += 1 + (std::abs(std::log2((of.*which + 1.0) / (usual(of, which) + 1.0))) / 100);
    }
    return total;
  }

  /// The user's options, plus the fewest that give `wanted`.
  [[nodiscard]] options options_for(const setting& wanted) const {
    options made = user_opts_;
    for (const numeric_knob& each : numeric_knobs) {
      if (wanted.*each.which != usual(wanted, each.which)) made.*each.option = wanted.*each.which;
    }
    if (wanted.posting == defaults_.posting) return made;
    made.use_old_post_send = wanted.posting == number_of(posting_api::post_send);
    made.posting = made.use_old_post_send ? std::nullopt : std::optional(posting_api::direct);
    return made;
  }

 private:
  [[nodiscard]] bool is_free(knob which) const {
    return std::ranges::find(free_, which) != free_.end();
  }

  [[nodiscard]] std::vector<std::vector<std::uint32_t>> steps(std::uint32_t from, knob which,
                                                              std::uint32_t factor) const {
    if (which == &setting::posting) return apis_;
    // Not inline, just inline, and the default. More inline space can make each WQE larger.
    if (which == &setting::inline_size) return {{0}, {size_}, {defaults_.inline_size}};
    const std::uint32_t most = std::ranges::find(numeric_knobs, which, &numeric_knob::which)->most;
    std::vector<std::uint32_t> up;
    for (std::uint32_t value = std::bit_floor(from) * factor; value <= most; value *= factor)
      up.push_back(value);
    std::vector<std::uint32_t> down;
    for (std::uint32_t value = std::bit_ceil(from) / factor; value != 0; value /= factor)
      down.push_back(value);
    return {up, down};
  }

  variant_id variant_;
  std::uint32_t size_;
  setting defaults_;
  options user_opts_;
  std::vector<knob> free_;
  std::vector<std::vector<std::uint32_t>> apis_;  ///< A path of one step to each posting API.
};

}  // namespace verbench::tools::tune
