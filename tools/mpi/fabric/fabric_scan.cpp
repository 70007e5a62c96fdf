#include "mpi/fabric/fabric_scan.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace verbench::tools::mpi::fabric {
namespace {

/// With fewer partners than this, a bad rank cannot be told from a bad link.
constexpr std::size_t enough_partners = 3;
/// Noise that is independent from run to run makes a healthy pair lose them all less than once in
/// 3,000.
constexpr std::size_t bouts = 7;
/// A cluster with so many confirmed outliers has no need of more proof.
constexpr std::size_t most_confirmations = 20;

std::vector<flow> flows_at(std::span<const std::size_t> places, std::span<const flow> flows) {
  std::vector<flow> chosen(places.size());
  std::ranges::transform(places, chosen.begin(), [&](std::size_t place) { return flows[place]; });
  return chosen;
}

class surveyor {
 public:
  surveyor(const survey_plan& plan, std::span<const member> members)
      : plan_(plan), members_(members), dealer_(members, plan.cores_per_end) {}

  findings run() && {
    for (std::uint32_t round = 0; round < plan_.rounds.rounds(); ++round) {
      add_records(plan_.rounds.round(round), false);
      if (plan_.on_round) plan_.on_round(round + 1);
    }
    found_.good_pair = {better_quartile(false), better_quartile(true)};
    if (!found_.good_pair[0] && !found_.good_pair[1]) return std::move(found_);
    for (std::optional<std::size_t>& good : found_.good_pair) {
      if (good) good = challenged(*good);
    }
    run_suspects_again(0);

    const std::size_t first_probe = records_.size();
    add_records(probes(), true);
    run_suspects_again(first_probe);

    // A run that is cleared can turn a bad host into a bad link, and that into a bad direction.
    do {
      found_.outliers = assign_blame(records_, dealer_, plan_.rounds.ranks, plan_.scale.symmetric);
    } while (clears_any(found_.outliers));
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool can_run(flow pair) const {
    return members_[pair.from].problem.empty() && members_[pair.to].problem.empty();
  }

  [[nodiscard]] std::vector<reading> measure_in_turns(std::span<const flow> flows) const {
    std::vector<reading> readings(flows.size());
    for (const std::vector<std::size_t>& turn : dealer_.deal(flows)) {
      std::vector<reading> taken = plan_.measure(flows_at(turn, flows));
      for (std::size_t i = 0; i < turn.size(); ++i) readings[turn[i]] = std::move(taken[i]);
    }
    return readings;
  }

  void add_records(std::vector<flow> flows, bool are_probes) {
    std::erase_if(flows, [&](flow pair) { return !can_run(pair); });
    if (flows.empty()) return;
    if (!are_probes && plan_.rounds.shape != pattern::all_pairs) return add_at_once(flows, false);
    for (const std::vector<std::size_t>& turn : dealer_.deal(flows))
      add_at_once(flows_at(turn, flows), are_probes);
  }

  void add_at_once(std::span<const flow> flows, bool are_probes) {
    std::vector<reading> readings = plan_.measure(flows);
    for (std::size_t i = 0; i < flows.size(); ++i)
      records_.push_back({.pair = flows[i],
                          .within_host = dealer_.same_host(flows[i]),
                          .is_probe = are_probes,
                          .first = std::move(readings[i])});
    if (plan_.on_records) plan_.on_records(std::span(records_).last(flows.size()));
  }

  /// Not the median: among four ranks, one bad host is in half of the pairs.
  [[nodiscard]] std::optional<std::size_t> better_quartile(bool within_host) const {
    std::vector<std::pair<double, std::size_t>> figures;
    for (std::size_t place = 0; place < records_.size(); ++place) {
      const std::optional<double> figure = figure_of(records_[place].first);
      if (figure && records_[place].within_host == within_host)
        figures.emplace_back(*figure, place);
    }
    if (figures.empty()) return std::nullopt;
    const auto quartile = figures.begin() + (std::ssize(figures) / 4);
    std::ranges::nth_element(figures, quartile, [&](const auto& a, const auto& b) {
      return plan_.scale.better(a.first, b.first);
    });
    return quartile->second;
  }

  [[nodiscard]] std::optional<double> run_standalone(flow pair) const {
    return figure_of(plan_.measure({&pair, 1}).front());
  }

  /// The quartile is itself bad where nearly all runs are: with two bad hosts of four, or in an
  /// incast to a bad host. Returns the record that is to stand for a good pair.
  std::size_t challenged(std::size_t quartile) {
    const bool within_host = records_[quartile].within_host;
    const bool is_incast = plan_.rounds.shape == pattern::incast;
    // Distance alone can double a latency, so the best run must be better by more than that.
    yardstick margin = plan_.scale;
    if (!is_incast) margin.tolerance = margin.is_latency ? 2 : 2.0 / 3;

    const rank last = plan_.rounds.ranks - 1;
    if (const flow aside{1, last};
        is_incast && last > 1 && can_run(aside) && dealer_.same_host(aside) == within_host) {
      add_records({aside}, true);
    }
    std::size_t best = quartile;
    double best_figure = figure_of(records_[quartile].first).value_or(0);
    const double usual = best_figure;
    for (std::size_t place = 0; place < records_.size(); ++place) {
      const std::optional<double> figure = figure_of(records_[place].first);
      if (!figure || records_[place].within_host != within_host ||
          !margin.better(*figure, best_figure))
        continue;
      best = place;
      best_figure = *figure;
    }
    if (!margin.falls_short(usual, best_figure)) return quartile;
    const std::optional<double> challenger = run_standalone(records_[best].pair);
    const std::optional<double> holder = run_standalone(records_[quartile].pair);
    return challenger && holder && margin.falls_short(*holder, *challenger) ? best : quartile;
  }

  [[nodiscard]] bool is_poor(const record& one, const std::optional<double>& figure) const {
    return !figure || plan_.scale.falls_short(*figure, found_.reference_for(one).value_or(*figure));
  }

  void note_later_run(record& one, const std::optional<double>& figure) const {
    if (figure && (!one.again || plan_.scale.better(*figure, *one.again))) one.again = figure;
  }

  /// With a port and cores to itself, whatever the pattern.
  void run_suspects_again(std::size_t first) {
    std::vector<record*> suspects;
    std::vector<flow> flows;
    for (record& one : std::span(records_).subspan(first)) {
      if (!can_run(one.pair) || !is_poor(one, figure_of(one.first))) continue;
      suspects.push_back(&one);
      flows.push_back(one.pair);
    }
    const std::vector<reading> readings = measure_in_turns(flows);
    for (std::size_t i = 0; i < suspects.size(); ++i) {
      note_later_run(*suspects[i], figure_of(readings[i]));
      suspects[i]->is_bad = can_run(flows[i]) && is_poor(*suspects[i], suspects[i]->again);
    }
  }

  /// Runs that give each end of a bad pair enough partners, among ranks that are above suspicion.
  [[nodiscard]] std::vector<flow> probes() const {
    const rank ranks = plan_.rounds.ranks;
    std::vector<bool> is_suspect(ranks);
    for (const record& one : records_) {
      if (one.is_bad) is_suspect[one.pair.from] = is_suspect[one.pair.to] = true;
    }
    std::vector<std::set<rank>> partners(ranks);
    for (const record& one : records_) {
      for (const flow way : {one.pair, one.pair.reversed()}) {
        if (is_suspect[way.from] && partners[way.from].size() < enough_partners)
          partners[way.from].insert(way.to);
      }
    }
    std::vector<flow> added;
    for (rank end = 0; end < ranks; ++end) {
      for (rank step = 1; is_suspect[end] && step < ranks && partners[end].size() < enough_partners;
           ++step) {
        const flow probe{end, (end + step) % ranks};
        const bool crosses_no_cable = dealer_.same_host(probe) && dealer_.hosts() > 1;
        if (is_suspect[probe.to] || !can_run(probe) || crosses_no_cable ||
            !partners[end].insert(probe.to).second)
          continue;
        added.push_back(probe);
        if (!plan_.scale.symmetric) added.push_back(probe.reversed());
      }
    }
    return added;
  }

  bool clears_any(const std::vector<outlier>& suspects) {
    bool cleared = false;
    for (const outlier& suspect : suspects) {
      const std::pair identity(suspect.blamed, suspect.ranks);
      if (confirmed_.size() == most_confirmations) break;
      if (found_.fails(suspect) || confirmed_.contains(identity)) continue;
      if (loses_every_bout(suspect)) {
        confirmed_.insert(identity);
      } else {
        cleared = true;
      }
    }
    return cleared;
  }

  /// The suspect and a good pair run by turns, each alone. The suspect's best run is cleared if it
  /// comes near any of the other's, so a slow spell of the whole cluster blames nobody.
  bool loses_every_bout(const outlier& suspect) {
    const yardstick& scale = plan_.scale;
    record* best_run = nullptr;
    double best_of_suspect = 0;
    std::optional<double> worst_of_good;
    // Runs within a host count only where the suspect has no others.
    std::vector<std::size_t> places = suspect.records;
    if (!std::ranges::all_of(places,
                             [&](std::size_t place) { return records_[place].within_host; }))
      std::erase_if(places, [&](std::size_t place) { return records_[place].within_host; });
    const std::optional<std::size_t> good = found_.good_pair_for(records_[places.front()]);
    for (std::size_t bout = 0; good && bout < bouts; ++bout) {
      record& tried =
          records_[places[bout * std::max<std::size_t>(places.size() / bouts, 1) % places.size()]];
      const std::optional<double> own = run_standalone(tried.pair);
      const std::optional<double> theirs = run_standalone(records_[*good].pair);
      note_later_run(tried, own);
      if (own && (best_run == nullptr || scale.better(*own, best_of_suspect))) {
        best_run = &tried;
        best_of_suspect = *own;
      }
      if (theirs && (!worst_of_good || scale.better(*worst_of_good, *theirs)))
        worst_of_good = theirs;
      if (best_run == nullptr || !worst_of_good ||
          scale.falls_short(best_of_suspect, *worst_of_good))
        continue;
      best_run->is_bad = false;
      return false;
    }
    return true;
  }

  const survey_plan& plan_;
  std::span<const member> members_;
  turn_dealer dealer_;
  findings found_;
  std::set<std::pair<outlier::kind, std::vector<rank>>> confirmed_;
  std::vector<record>& records_ = found_.records;
};

}  // namespace

findings survey(const survey_plan& plan, std::span<const member> members) {
  return surveyor(plan, members).run();
}

}  // namespace verbench::tools::mpi::fabric
