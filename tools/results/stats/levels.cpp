#include "results/stats/levels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "results/stats/change.hpp"

namespace verbench::tools::results {
namespace {

/// A change over fewer runs is a step, or two.
constexpr std::size_t min_drift_runs = 3;

/// Level up to the value `from`, straight up to the value `to`, and level after it.
struct ramp {
  std::size_t from = 0;
  std::size_t to = 0;
  double before = 0;
  double after = 0;
  double squares = std::numeric_limits<double>::infinity();
};

/// Some of a series' values, cut into segments that each have a level of their own.
class segmentation {
 public:
  /// Starts with a segment for each value, and merges neighbours until all differ by more than
  /// noise.
  segmentation(std::span<const double> values, const run_noise& noise,
               std::vector<std::size_t> kept)
      : noise_(&noise), kept_(std::move(kept)), cuts_(kept_.size() + 1) {
    for (const std::size_t index : kept_) {
      sums_.push_back(sums_.back() + values[index]);
      square_sums_.push_back(square_sums_.back() + (values[index] * values[index]));
    }
    std::iota(cuts_.begin(), cuts_.end(), 0);
    while (const std::optional<std::size_t> weakest = weakest_cut()) {
      cuts_.erase(cuts_.begin() + static_cast<std::ptrdiff_t>(*weakest));
      // The longer segment shows better where its two ends are.
      for (const std::size_t cut : {*weakest - 1, *weakest}) {
        if (cut > 0 && cut + 1 < cuts_.size()) move_to_best_place(cut);
      }
    }
  }

  /// The segments of one value that are above both neighbours, or below both.
  [[nodiscard]] std::vector<level_change> one_offs() const {
    std::vector<level_change> found;
    for (std::size_t cut = 1; cut + 2 < cuts_.size(); ++cut) {
      if (cuts_[cut + 1] - cuts_[cut] > 1 || rises_at(cut) == rises_at(cut + 1)) continue;
      found.push_back(step_at(cut));
      found.back().kind = shift_kind::one_off;
      found.back().first = found.back().last = found.back().at;
      // The value after a one-off is the return to normal, even if another one-off follows it.
      ++cut;
    }
    return found;
  }

  [[nodiscard]] std::vector<level_change> steps_and_drifts() const {
    // The cuts from `first` up to `end` all go one way, and so may be one drift.
    std::vector<std::pair<std::size_t, std::size_t>> stairs;
    for (std::size_t cut = 1; cut + 1 < cuts_.size(); ++cut) {
      if (cut == 1 || rises_at(cut) != rises_at(cut - 1)) stairs.emplace_back(cut, cut);
      ++stairs.back().second;
    }
    std::vector<level_change> found;
    while (!stairs.empty()) {
      const auto [first, end] = stairs.back();
      stairs.pop_back();
      if (first == end) continue;
      if (const std::optional<level_change> drift = drift_over(first, end)) {
        found.push_back(*drift);
        continue;
      }
      // The sharpest cut is a step, but the figure may still drift before it or after it.
      std::size_t sharpest = first;
      for (std::size_t cut = first; cut < end; ++cut) {
        if (jump_at(cut) > jump_at(sharpest)) sharpest = cut;
      }
      found.push_back(step_at(sharpest));
      stairs.insert(stairs.end(), {{first, sharpest}, {sharpest + 1, end}});
    }
    return found;
  }

 private:
  [[nodiscard]] double sum(std::size_t begin, std::size_t end) const {
    return sums_[end] - sums_[begin];
  }
  [[nodiscard]] double mean(std::size_t begin, std::size_t end) const {
    return sum(begin, end) / static_cast<double>(end - begin);
  }
  /// The sum of the squared distances from the mean.
  [[nodiscard]] double squares(std::size_t begin, std::size_t end) const {
    return square_sums_[end] - square_sums_[begin] - (sum(begin, end) * mean(begin, end));
  }
  /// The squares of the two segments beside `cut`, if it were at `place`.
  [[nodiscard]] double squares_with(std::size_t cut, std::size_t place) const {
    return squares(cuts_[cut - 1], place) + squares(place, cuts_[cut + 1]);
  }
  [[nodiscard]] double rise_at(std::size_t cut) const {
    return mean(cuts_[cut], cuts_[cut + 1]) - mean(cuts_[cut - 1], cuts_[cut]);
  }
  [[nodiscard]] bool rises_at(std::size_t cut) const { return rise_at(cut) > 0; }
  [[nodiscard]] double jump_at(std::size_t cut) const {
    const std::size_t place = cuts_[cut];
    return std::abs(sum(place, place + 1) - sum(place - 1, place));
  }

  /// Whether noise cannot explain the cut, even without the one value on each side that speaks most
  /// for it. Real noise has outliers, and one of them must not make a level of its neighbours.
  [[nodiscard]] bool stands_out(std::size_t cut) const {
    const std::size_t place = cuts_[cut];
    const double sign = rises_at(cut) ? 1 : -1;
    double half_width = noise_->without_jump[kept_[place]];
    double rise = 0;
    double variance = 0;
    const auto add_side = [&](std::size_t begin, std::size_t end, double direction) {
      double total = direction * sum(begin, end);
      auto count = static_cast<double>(end - begin);
      if (count == 1) {
        half_width = std::min(half_width, noise_->without_run[kept_[begin]]);
      } else {
        double extreme = -std::numeric_limits<double>::infinity();
        for (std::size_t i = begin; i < end; ++i)
          extreme = std::max(extreme, direction * sum(i, i + 1));
        total -= extreme;
        --count;
      }
      rise += total / count;
      variance += 1 / count;
    };
    add_side(cuts_[cut - 1], place, -sign);
    add_side(place, cuts_[cut + 1], sign);
    return rise > half_width * std::sqrt(variance);
  }

  /// Of the cuts that noise can explain, the one whose removal fits the values best.
  [[nodiscard]] std::optional<std::size_t> weakest_cut() const {
    std::optional<std::size_t> weakest;
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t cut = 1; cut + 1 < cuts_.size(); ++cut) {
      const auto before = static_cast<double>(cuts_[cut] - cuts_[cut - 1]);
      const auto after = static_cast<double>(cuts_[cut + 1] - cuts_[cut]);
      const double added_squares = rise_at(cut) * rise_at(cut) * before * after / (before + after);
      if (added_squares >= least || stands_out(cut)) continue;
      least = added_squares;
      weakest = cut;
    }
    return weakest;
  }

  void move_to_best_place(std::size_t cut) {
    double least = squares_with(cut, cuts_[cut]);
    for (std::size_t place = cuts_[cut - 1] + 1; place < cuts_[cut + 1]; ++place) {
      if (const double there = squares_with(cut, place); there < least) {
        least = there;
        cuts_[cut] = place;
      }
    }
  }

  [[nodiscard]] level_change step_at(std::size_t cut) const {
    // The places that fit within this many variances of the best hold the true one 95% of the time.
    constexpr double plausible_variances = 7.35;
    const std::size_t begin = cuts_[cut - 1];
    const std::size_t end = cuts_[cut + 1];
    const double best = squares_with(cut, cuts_[cut]);
    const double variance = best / std::max(static_cast<double>(end - begin) - 2, 1.0);
    level_change step{.at = kept_[cuts_[cut]],
                      .before = mean(begin, cuts_[cut]),
                      .after = mean(cuts_[cut], end),
                      .begin = kept_[begin],
                      .end = kept_[end - 1] + 1};
    for (std::size_t place = begin + 1; place < end; ++place) {
      if (squares_with(cut, place) > best + (plausible_variances * variance)) continue;
      step.first = std::min(step.first, kept_[place]);
      step.last = std::max(step.last, kept_[place]);
    }
    return step;
  }

  /// Regresses the values on each possible ramp from 0 to 1.
  [[nodiscard]] ramp best_ramp(std::size_t begin, std::size_t end) const {
    const auto count = static_cast<double>(end - begin);
    const double average = mean(begin, end);
    const double total = squares(begin, end);
    ramp best;
    for (std::size_t from = begin; from < end; ++from) {
      double weighted = 0;  // The values on the slope, each times its distance from `from`.
      for (std::size_t to = from + 1; to < end; ++to) {
        const auto length = static_cast<double>(to - from);
        weighted += length * sum(to, to + 1);
        if (to - from < min_drift_runs) continue;
        const auto on_top = static_cast<double>(end - to - 1);
        const double heights = ((length + 1) / 2) + on_top;
        const double height_squares = ((length + 1) * ((2 * length) + 1) / (6 * length)) + on_top;
        const double covariance = (weighted / length) + sum(to + 1, end) - (heights * average);
        const double rise = covariance / (height_squares - (heights * heights / count));
        const double before = average - (rise * heights / count);
        if (const double left = total - (rise * covariance); left < best.squares)
          best = {from, to, before, before + rise, left};
      }
    }
    return best;
  }

  /// One drift in place of the cuts from `first` up to `last_end`, if it fits better than they do.
  [[nodiscard]] std::optional<level_change> drift_over(std::size_t first,
                                                       std::size_t last_end) const {
    // As in the Bayesian information criterion, each parameter must pay for itself. A step has two:
    // its place and its height. A ramp has three.
    constexpr double cost_of_parameter = 6;
    const std::size_t begin = cuts_[first - 1];
    const std::size_t end = cuts_[last_end];
    const auto count = static_cast<double>(end - begin);
    const double least_squares = count * min_deviation * min_deviation;
    double with_steps = least_squares;
    for (std::size_t cut = first; cut <= last_end; ++cut)
      with_steps += squares(cuts_[cut - 1], cuts_[cut]);
    const ramp fitted = best_ramp(begin, end);
    const double parameters_saved = (2 * static_cast<double>(last_end - first)) - 3;
    const double misfit = count * std::log((fitted.squares + least_squares) / with_steps);
    if (misfit > cost_of_parameter * parameters_saved) return std::nullopt;
    return level_change{.kind = shift_kind::drift,
                        .at = kept_[fitted.to],
                        .first = kept_[fitted.from + 1],
                        .before = fitted.before,
                        .after = fitted.after,
                        .begin = kept_[begin],
                        .end = kept_[end - 1] + 1};
  }

  const run_noise* noise_;
  std::vector<std::size_t> kept_;  ///< The index in the series of each value.
  /// Where each segment begins, and then the end. A "cut" is an index into this list.
  std::vector<std::size_t> cuts_;
  std::vector<double> sums_{0};  ///< At i: over the first i values.
  std::vector<double> square_sums_{0};
};

}  // namespace

std::vector<level_change> level_changes_in(std::span<const double> values, const run_noise& noise) {
  std::vector<std::size_t> kept(values.size());
  std::iota(kept.begin(), kept.end(), 0);
  segmentation segments(values, noise, kept);
  std::vector<level_change> found = segments.one_offs();
  if (!found.empty()) {
    for (const level_change& each : found) std::erase(kept, each.at);
    segments = segmentation(values, noise, kept);
  }
  for (const level_change& each : segments.steps_and_drifts()) found.push_back(each);

  // In a short series, the jumps of a steep drift look like noise. A line through it shows them.
  const straight_line line(values);
  if (found.empty() && std::abs(line.last - line.first) > noise.around_line * line.rise_error) {
    found.push_back({.kind = shift_kind::drift,
                     .at = values.size() - 1,
                     .first = 1,
                     .before = line.first,
                     .after = line.last,
                     .end = values.size()});
  }
  std::ranges::sort(found, {}, &level_change::at);
  return found;
}

}  // namespace verbench::tools::results
