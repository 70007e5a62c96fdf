#include "mpi/fabric/reference.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace verbench::tools::mpi::fabric {
namespace {

class reference_search {
 public:
  reference_search(const scan_plan& plan, recorder& recorded, findings& found)
      : plan_(plan), recorded_(recorded), found_(found) {}

  std::optional<std::size_t> run() && {
    for (const auto& [apart, runs] : rank_runs()) found_.reference[apart] = choose_among(runs);
    share_bandwidth_reference();
    return fastest_;
  }

 private:
  using ranked_runs = std::vector<std::pair<double, std::size_t>>;

  /// For each distance, the figure and index of each run that finished, best first.
  [[nodiscard]] std::map<distance, ranked_runs> rank_runs() const {
    std::map<distance, ranked_runs> ranked;
    for (std::size_t index = 0; index < records_.size(); ++index) {
      if (const std::optional<double> figure = figure_of(records_[index].first))
        ranked[records_[index].apart].emplace_back(*figure, index);
    }
    for (auto& [apart, runs] : ranked) {
      std::ranges::sort(runs, [&](const auto& a, const auto& b) {
        return a.first != b.first ? plan_.metric.better(a.first, b.first) : a.second < b.second;
      });
    }
    return ranked;
  }

  /// Picks the run that represents a good pair. That is normally the run at the better quartile,
  /// not the median: with four ranks, one bad host is in half of the pairs. But the quartile is bad
  /// too if nearly all runs are, as in an incast to a bad host. So the best run is used instead if
  /// it is far better than the quartile, both in the first runs and when the two run again.
  [[nodiscard]] std::size_t choose_among(const ranked_runs& runs) {
    const auto [quartile_figure, quartile] = runs[runs.size() / 4];
    const auto [best_figure, best] = runs.front();
    // Distance that the scan does not know of can double a latency, so "far better" means three
    // times as good.
    metric margin = plan_.metric;
    if (plan_.schedule.pattern != pattern::incast)
      margin.tolerance = margin.is_latency ? 2 : 2.0 / 3;
    return margin.is_too_slow(quartile_figure, best_figure) &&
                   is_slower_again(quartile, best, margin)
               ? best
               : quartile;
  }

  [[nodiscard]] bool is_slower_again(std::size_t slow, std::size_t fast, const metric& by) {
    const std::optional<double> fast_again = recorded_.repeat(fast);
    const std::optional<double> slow_again = recorded_.repeat(slow);
    return fast_again && slow_again && by.is_too_slow(*slow_again, *fast_again);
  }

  /// If the spine is slow, no pair that crosses it is good. Distance costs no bandwidth, so a good
  /// pair at another distance takes its place. That does not hold for a test that waits for round
  /// trips, or for a distance that the user named, which may be slower by design.
  void share_bandwidth_reference() {
    const auto figure = [&](std::size_t index) { return *figure_of(records_[index].first); };
    for (const auto& [apart, index] : found_.reference) {
      if (!apart.within_host() && (!fastest_ || figure(index) > figure(*fastest_)))
        fastest_ = index;
    }
    if (fastest_ && !plan_.metric.ignores_distance(figure(*fastest_))) fastest_.reset();
    if (!fastest_) return;
    // Noise does not move the quartile of many runs, but one lucky rerun would hide collisions.
    const bool has_many_runs = plan_.schedule.pattern == pattern::rails && records_.size() > 256;
    for (auto& [apart, index] : found_.reference) {
      if (apart.within_host() || apart.named != 0) continue;
      if (plan_.metric.is_too_slow(figure(index), figure(*fastest_)) &&
          (has_many_runs || is_slower_again(index, *fastest_, plan_.metric)))
        index = *fastest_;
    }
  }

  const scan_plan& plan_;
  recorder& recorded_;
  findings& found_;
  const std::vector<flow_record>& records_ = found_.records;
  std::optional<std::size_t> fastest_;
};

}  // namespace

std::optional<std::size_t> choose_references(const scan_plan& plan, recorder& recorded,
                                             findings& found) {
  return reference_search(plan, recorded, found).run();
}

}  // namespace verbench::tools::mpi::fabric
