#include "tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "results/stats/median.hpp"

namespace verbench::tools::tuning {
namespace {

// Shares of the budget.
constexpr double exploring_ends = 0.55;
constexpr double simplifying_ends = 0.7;

// Scores are logarithms, so these are about 2%, 20% and 10%. A few wild samples must not hide a
// large gain behind the margin: a false one does not survive the confirmation.
constexpr double least_margin = 0.02;
constexpr double most_margin = 0.2;
constexpr double clearly_worse = 0.1;

/// The higher of two, since a disturbance only ever slows a run.
double upper_median(std::vector<double> values) {
  return results::median_of(std::move(values), results::middle_of_two::upper).value();
}

class searcher {
 public:
  searcher(const space& within, const meter& measure)
      : space_(within), measure_(measure), leader_(within.defaults()) {}

  search_result run() {
    phase(exploring_ends, &searcher::explore);
    phase(simplifying_ends, &searcher::simplify);
    return {leader_, turned_every_knob_};
  }

 private:
  void phase(double until, void (searcher::*steps)()) {
    until_ = until;
    try {
      (this->*steps)();
    } catch (const out_of_time&) {
      return;  // The leader so far stands.
    }
  }

  void explore() {
    for (int i = 0; i < 3; ++i) sample(leader_);  // For a first idea of the noise.
    for (const std::uint32_t factor : {4U, 2U, 2U, 2U}) {
      const setting before = leader_;
      for (const knob which : space_.free_knobs()) consider(best_along(which, factor));
      turned_every_knob_ = true;
      if (factor == 2 && leader_ == before) return;
    }
  }

  /// A flag that once helped may have stopped mattering, or have won by luck.
  void simplify() {
    for (const knob which : space_.free_knobs()) {
      const auto plainer = space_.turned(leader_, which, space_.usual(leader_, which));
      if (plainer && is_simpler(*plainer, leader_) && !is_far_behind(*plainer)) consider(*plainer);
    }
  }

  /// Follows each path until it turns clearly downhill.
  setting best_along(knob which, std::uint32_t factor) {
    std::vector<setting> tried{leader_};
    double top = score(leader_);
    for (const std::vector<setting>& path : space_.paths(leader_, which, factor)) {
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

  /// The simpler of two settings leads unless the other beats it afresh.
  void consider(const setting& rival) {
    if (rival == leader_) return;
    const std::optional<double> lead = fresh_lead_of(rival);
    if (lead && *lead > (is_simpler(rival, leader_) ? -margin() : margin())) leader_ = rival;
  }

  /// In the order ABBA, so that a steady drift favours neither.
  std::optional<double> fresh_lead_of(const setting& rival) {
    double lead = 0;
    for (const bool is_rival : {false, true, true, false}) {
      const std::optional<double> found = sample(is_rival ? rival : leader_);
      if (!found) return std::nullopt;
      lead += is_rival ? *found / 2 : -*found / 2;
    }
    return lead;
  }

  std::optional<double> sample(const setting& of) {
    if (refused_.contains(of)) return std::nullopt;
    try {
      const double found = std::log(measure_(of, until_));
      std::vector<double>& earlier = samples_[of];
      if (!earlier.empty()) wobbles_.push_back(std::abs(found - earlier.back()));
      earlier.push_back(found);
      return found;
    } catch (const unusable&) {
      if (of == space_.defaults()) throw;
      refused_.insert(of);
      if (of == leader_) leader_ = space_.defaults();
      return std::nullopt;
    }
  }

  [[nodiscard]] double score(const setting& of) const { return upper_median(samples_.at(of)); }

  /// What a difference must exceed to count. The median wobble is about one standard deviation.
  [[nodiscard]] double margin() const {
    return std::clamp(1.5 * upper_median(wobbles_), least_margin, most_margin);
  }

  [[nodiscard]] bool is_simpler(const setting& one, const setting& other) const {
    return space_.complexity(one) < space_.complexity(other);
  }

  /// Known to be so, which saves measuring it again.
  [[nodiscard]] bool is_far_behind(const setting& other) const {
    return samples_.contains(other) && score(other) < score(leader_) - clearly_worse - margin();
  }

  const space& space_;
  const meter& measure_;
  double until_ = 0;
  setting leader_;
  bool turned_every_knob_ = false;
  std::map<setting, std::vector<double>> samples_;
  std::vector<double> wobbles_;  ///< Differences between successive samples of one setting.
  std::set<setting> refused_;
};

}  // namespace

search_result search(const space& within, const meter& measure) {
  return searcher(within, measure).run();
}

}  // namespace verbench::tools::tuning
