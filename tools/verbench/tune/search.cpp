#include "tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "results/stats/median.hpp"

namespace verbench::tools::tune {
namespace {

// Each phase ends when this fraction of the budget is spent.
constexpr double exploring_ends = 0.55;
constexpr double simplifying_ends = 0.7;

// Scores are logarithms, so these are about 2%, 20% and 10%. The margin has a cap, so that a few
// outliers cannot hide a large gain. The A/B test rejects a false gain later.
constexpr double least_margin = 0.02;
constexpr double most_margin = 0.2;
constexpr double clearly_worse = 0.1;

/// Of two middle values it takes the higher, because noise only ever slows a run.
double upper_median(std::vector<double> values) {
  return results::median_of(std::move(values), results::middle_of_two::upper).value();
}

class searcher {
 public:
  searcher(const space& within, const measure_function& measure)
      : space_(within), measure_(measure), best_(within.defaults()) {}

  search_result run() {
    phase(exploring_ends, &searcher::explore);
    phase(simplifying_ends, &searcher::simplify);
    return {best_, tried_every_knob_};
  }

 private:
  void phase(double until, void (searcher::*steps)()) {
    until_ = until;
    try {
      (this->*steps)();
    } catch (const out_of_time&) {
      return;  // The best setting so far remains.
    }
  }

  void explore() {
    for (int i = 0; i < 3; ++i) sample(best_);  // A first estimate of the noise.
    for (const std::uint32_t factor : {4U, 2U, 2U, 2U}) {
      const setting before = best_;
      for (const knob which : space_.free_knobs()) consider(best_along(which, factor));
      tried_every_knob_ = true;
      if (factor == 2 && best_ == before) return;
    }
  }

  /// Tries each knob's default again. A change may have won by chance, or may no longer matter.
  void simplify() {
    for (const knob which : space_.free_knobs()) {
      const auto simpler = space_.with_knob(best_, which, space_.usual(best_, which));
      if (simpler && is_simpler(*simpler, best_) && !is_far_behind(*simpler)) consider(*simpler);
    }
  }

  /// Follows each path until the score falls clearly. Returns the simplest of the best settings.
  setting best_along(knob which, std::uint32_t factor) {
    std::vector<setting> tried{best_};
    double top = score(best_);
    for (const std::vector<setting>& path : space_.paths(best_, which, factor)) {
      for (const setting& next : path) {
        if (!sample(next)) break;
        tried.push_back(next);
        top = std::max(top, score(next));
        if (score(next) < top - clearly_worse - margin()) break;
      }
    }
    std::erase_if(tried, [&](const setting& each) { return score(each) < top - margin(); });
    return *std::ranges::min_element(tried, {},
                                     [&](const setting& each) { return space_.complexity(each); });
  }

  /// Keeps the simpler of `other` and the best so far, unless new samples show that it is slower.
  void consider(const setting& other) {
    if (other == best_) return;
    const std::optional<double> lead = measure_lead_of(other);
    if (lead && *lead > (is_simpler(other, best_) ? -margin() : margin())) best_ = other;
  }

  /// Samples in the order ABBA, so that a steady drift favours neither setting.
  std::optional<double> measure_lead_of(const setting& other) {
    double lead = 0;
    for (const bool is_other : {false, true, true, false}) {
      const std::optional<double> found = sample(is_other ? other : best_);
      if (!found) return std::nullopt;
      lead += is_other ? *found / 2 : -*found / 2;
    }
    return lead;
  }

  std::optional<double> sample(const setting& of) {
    if (refused_.contains(of)) return std::nullopt;
    try {
      const double found = std::log(measure_(of, until_));
      std::vector<double>& earlier = samples_[of];
      if (!earlier.empty()) differences_.push_back(std::abs(found - earlier.back()));
      earlier.push_back(found);
      return found;
    } catch (const unusable&) {
      if (of == space_.defaults()) throw;
      refused_.insert(of);
      if (of == best_) best_ = space_.defaults();
      return std::nullopt;
    }
  }

  [[nodiscard]] double score(const setting& of) const { return upper_median(samples_.at(of)); }

  /// The smallest difference that counts. The median in it is about one standard deviation.
  [[nodiscard]] double margin() const {
    return std::clamp(1.5 * upper_median(differences_), least_margin, most_margin);
  }

  [[nodiscard]] bool is_simpler(const setting& one, const setting& other) const {
    return space_.complexity(one) < space_.complexity(other);
  }

  /// Whether earlier samples already show this, which saves measuring again.
  [[nodiscard]] bool is_far_behind(const setting& other) const {
    return samples_.contains(other) && score(other) < score(best_) - clearly_worse - margin();
  }

  const space& space_;
  const measure_function& measure_;
  double until_ = 0;
  setting best_;
  bool tried_every_knob_ = false;
  std::map<setting, std::vector<double>> samples_;
  std::vector<double> differences_;  ///< Differences between successive samples of one setting.
  std::set<setting> refused_;
};

}  // namespace

search_result search(const space& within, const measure_function& measure) {
  return searcher(within, measure).run();
}

}  // namespace verbench::tools::tune
