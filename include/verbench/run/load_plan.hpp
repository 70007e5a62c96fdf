#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include <verbench/measure/result.hpp>

namespace verbench::detail {

/// Chooses the load of each row in one round of a mix.
///
/// A sweep begins with a closed loop, whose rate is the highest, and then steps up to that rate.
/// With an SLO, it then bisects between the highest step that met the SLO and the step above.
class load_plan {
 public:
  static constexpr std::array steps{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0};

  explicit load_plan(const settings& settings) : settings_(settings) {}

  /// Empty for a closed loop.
  [[nodiscard]] std::optional<load_figures> next() const {
    if (settings_.load_per_s) return load_figures{static_cast<double>(*settings_.load_per_s)};
    if (rows_ == 0) return std::nullopt;
    const bool refines = rows_ > steps.size();
    const double share = refines ? (met_ + missed_) / 2 : steps.at(rows_ - 1);
    return load_figures{
        .offered_per_s = share * highest_per_s_, .share_of_highest = share, .refines_slo = refines};
  }

  /// Takes the row that `next` asked for. Returns whether another follows.
  bool add(const row& done) {
    if (!settings_.load_sweep) return false;
    const load_figures load = done.load.value_or(load_figures{});
    const double share = load.share_of_highest.value_or(0);
    if (rows_ == 0) {
      highest_per_s_ = done.bandwidth ? done.bandwidth->messages_per_s : 0;
    } else if (load.meets_slo == true) {
      met_ = share;
      if (!load.refines_slo) missed_ = steps.at(std::min(rows_, steps.size() - 1));
    } else if (load.refines_slo) {
      missed_ = share;
    }
    ++rows_;
    const bool bisects = settings_.slo && met_ < missed_ && rows_ <= steps.size() + bisections;
    return highest_per_s_ > 0 && (rows_ <= steps.size() || bisects);
  }

 private:
  static constexpr std::size_t bisections = 3;

  const settings& settings_;
  std::size_t rows_ = 0;
  double highest_per_s_ = 0;
  double met_ = 0;                 ///< The highest share that met the SLO.
  double missed_ = steps.front();  ///< The next share above it that was tried.
};

}  // namespace verbench::detail
