#include "results/comparison/mix.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "results/comparison/mix_figures.hpp"
#include "results/comparison/rounds.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::results {
namespace {

/// A step of a single round must change by this many times the usual difference between
/// neighbouring steps, which is about as many standard deviations.
constexpr double step_noise_factor = 3;
/// One stall can move the tail of a single round by less than this factor, and leave its median.
constexpr double tail_noise_factor = 2;
/// A latency below this is not a wait for a CPU.
constexpr double shortest_stall_us = 50;
/// With this much disturbance in a step, the waits for a CPU decide whether it meets an SLO.
constexpr double slo_disturbance = 0.05;

// Matching.

bool is_tail(figure which) {
  return which == figure::p99_us || which == figure::p99_9_us || which == figure::max_us;
}

/// Returns null if either side lacks the figure.
compared_row* add_mix_row(compared_test& test, figure which, const judged_part& older,
                          const judged_part& newer) {
  const rounds_of_size before = older.rounds_for(which);
  const rounds_of_size now = newer.rounds_for(which);
  std::optional<row_samples> samples = samples_of(which, before, now);
  if (!samples) return nullptr;
  if (is_tail(which)) samples->lone_round_tolerance_percent = mix_tail_tolerance_percent;
  const mix_row& first = newer.part.first();
  compared_row& row = test.rows.emplace_back(compared_row{first.size_bytes, std::move(*samples)});
  row.mix = {first.part, first.requests, first.share(), older.part.offered_per_s(),
             newer.part.offered_per_s()};
  row.mix->is_open_loop = first.load || first.subject >= mix_subject::probe;
  return &row;
}

bool is_ever_overloaded(const mix_part& part) {
  return std::ranges::any_of(part.rounds, &mix_row::is_overloaded);
}

/// The highest load of a sweep that was carried in at least half of its rounds.
double highest_carried(const saved_mix& mix) {
  double highest = 0;
  for (const mix_part& part : parts_of(mix)) {
    if (2 * part.carried().size() >= part.rounds.size())
      highest = std::max(highest, part.offered_per_s());
  }
  return highest;
}

/// A stall can overload one step of a sweep, but then a higher step is carried again.
void add_overload(compared_test& test, const judged_part& older, const judged_part& newer) {
  const std::optional<double> share = newer.part.first().share();
  if (is_ever_overloaded(older.part) || !is_ever_overloaded(newer.part) ||
      share > highest_judged_share - 1e-9)
    return;
  compared_row* row = add_mix_row(test, figure::messages_per_s, older, newer);
  if (row == nullptr) return;
  const double offered = newer.part.offered_per_s();
  // The same share of two nearly equal rates is the same load.
  const bool was_carried =
      offered <= highest_carried(*test.older->mix) * (1 + (default_floor_percent / 100));
  const bool is_lost = !share || (was_carried && offered > highest_carried(*test.newer->mix));
  row->mix->overload = is_lost ? change_verdict::worse : change_verdict::unclear;
}

void match_part(compared_test& test, const judged_part& older, const judged_part& newer) {
  const mix_row& first = newer.part.first();
  const std::size_t rows_before = test.rows.size();
  const bool is_whole = first.subject == mix_subject::whole;
  if (is_whole) add_overload(test, older, newer);
  const bool has_latency = !older.part.carried().empty() && !newer.part.carried().empty();
  if (is_whole && !has_latency) {
    test.overloaded_parts.push_back(first.share() ? share_text(*first.share()) : "its load");
    // An overloaded run at a fixed load still shows how much it carried.
    if (!first.share() && test.rows.size() == rows_before)
      add_mix_row(test, figure::messages_per_s, older, newer);
  }
  const bool has_rate = test.rows.size() != rows_before;
  bool lacks_figure = false;
  for (const figure which : older.figures) {
    if ((has_rate && which == figure::messages_per_s) ||
        add_mix_row(test, which, older, newer) != nullptr)
      continue;
    lacks_figure = lacks_figure || (!newer.rounds_for(which).empty() &&
                                    !values_of(which, older.rounds_for(which)).values.empty());
  }
  if (lacks_figure) test.parts_only_older.push_back(first.part);
}

bool has_a_judged_figure(const judged_part& each) {
  return std::ranges::any_of(each.figures, [&](figure which) {
    return !values_of(which, each.rounds_for(which)).values.empty();
  });
}

// Reviewing.

bool is_step(const compared_row& row) { return row.mix && row.mix->share; }

bool is_change(const compared_row& row) {
  return row.found.verdict == change_verdict::worse || row.found.verdict == change_verdict::better;
}

double log_ratio(const compared_row& row) {
  return std::log(std::clamp(row.found.ratio, 1e-9, 1e9));
}

/// The steps that have the same requests and figure share a key.
auto curve_of(const compared_row& row) {
  return std::pair(std::string_view(row.mix->requests), row.samples.which);
}

/// The median difference between the changes of neighbouring steps. A real change moves
/// neighbours together, so it adds little to this.
double scatter_of(std::span<const compared_row* const> steps) {
  std::vector<double> differences;
  for (std::size_t i = 1; i < steps.size(); ++i)
    differences.push_back(std::abs(log_ratio(*steps[i]) - log_ratio(*steps[i - 1])));
  return median_of(std::move(differences)).value_or(0);
}

bool is_confirmed(std::span<const compared_row* const> steps, std::size_t at, double scatter) {
  const auto agrees = [&](std::size_t i) {
    return i < steps.size() && steps[i]->found.verdict == steps[at]->found.verdict &&
           std::abs(log_ratio(*steps[i])) > step_noise_factor * scatter;
  };
  return agrees(at) && ((at > 0 && agrees(at - 1)) || agrees(at + 1));
}

/// The same share of a higher rate is a higher load. That explains the higher latency, unless the
/// other sweep is still faster at its first step with at least that load.
bool load_explains(std::span<const compared_row* const> steps, const compared_row& row) {
  const bool is_worse = row.found.verdict == change_verdict::worse;
  const auto slow_load = is_worse ? &mix_place::newer_per_s : &mix_place::older_per_s;
  const auto fast_load = is_worse ? &mix_place::older_per_s : &mix_place::newer_per_s;
  const double load = (*row.mix).*slow_load;
  if (load <= (*row.mix).*fast_load * (1 + (default_floor_percent / 100))) return false;
  const auto other = std::ranges::find_if(
      steps, [&](const compared_row* each) { return (*each->mix).*fast_load >= load; });
  if (other == steps.end()) return true;
  const double slow = is_worse ? row.found.newer : row.found.older;
  const double fast = is_worse ? (*other)->found.older : (*other)->found.newer;
  return slow <= fast * (1 + (row.found.tolerance_percent / 100));
}

void make_unclear(compared_row& row, unclear_cause cause) {
  row.found.verdict = change_verdict::unclear;
  row.found.cause = cause;
}

void review_curve(std::vector<compared_row*>& steps) {
  std::ranges::sort(steps, {}, [](const compared_row* each) { return each->mix->share; });
  const double scatter = scatter_of(steps);
  std::vector<std::pair<compared_row*, unclear_cause>> doubted;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    compared_row& row = *steps[at];
    if (!is_change(row)) continue;
    if (load_explains(steps, row)) {
      doubted.emplace_back(&row, unclear_cause::offered_load);
    } else if (!row.found.interval && !is_confirmed(steps, at, scatter)) {
      doubted.emplace_back(&row, unclear_cause::one_step);
    }
  }
  for (const auto& [row, cause] : doubted) make_unclear(*row, cause);
}

/// The share of the requests that must be slow for the figure to be slow.
double share_deciding(figure which) {
  if (which == figure::min_us) return 1;
  if (which == figure::median_us) return 0.5;
  return which == figure::p99_us ? 0.01 : 0.001;
}

/// In an open loop, requests fall due while the benchmark waits for a CPU, and until it has caught
/// up. Their latency is that wait, so no factor limits the slowdown as it does in a closed loop.
bool waiting_explains(const compared_row& row) {
  if (!is_change(row)) return false;
  const bool is_worse = row.found.verdict == change_verdict::worse;
  const double waiting =
      (is_worse ? row.samples.newer_disturbance : row.samples.older_disturbance).value_or(0);
  if (row.samples.which == figure::slo_load_per_s) return waiting >= slo_disturbance;
  if (!row.mix->is_open_loop || info_of(row.samples.which).tests != figure_scope::latency ||
      std::max(row.found.older, row.found.newer) < shortest_stall_us)
    return false;
  // A fixed load does not show its share of the highest rate.
  return waiting / (1 - row.mix->share.value_or(0.5)) >= share_deciding(row.samples.which);
}

bool is_lone_tail(const compared_test& test, const compared_row& row) {
  if (!is_change(row) || row.found.interval || !is_tail(row.samples.which) ||
      std::exp(std::abs(log_ratio(row))) >= tail_noise_factor)
    return false;
  return std::ranges::none_of(test.rows, [&](const compared_row& other) {
    return other.samples.which == figure::median_us && other.mix->part == row.mix->part &&
           other.found.verdict == row.found.verdict;
  });
}

void review_overload(compared_row& row) {
  const mix_place& place = *row.mix;
  if (place.share &&
      *place.share * slowdown_from(row.samples.newer_disturbance) >= highest_judged_share) {
    make_unclear(row, unclear_cause::disturbance);
  } else if (place.overload == change_verdict::unclear) {
    make_unclear(row, unclear_cause::one_step);
  } else {
    row.found.verdict = change_verdict::worse;
    row.found.cause = unclear_cause::none;
  }
}

// Showing.

auto gravity_of(const compared_row* row) {
  // In the order of `change_verdict`, `worse` is last.
  return std::pair(row->found.verdict, std::abs(log_ratio(*row)));
}

std::string part_text(const compared_row& row) {
  if (!row.mix) return {};
  return row.mix->part + (row.mix->overload ? ", overloaded now" : "");
}

}  // namespace

bool has_same_workload(const saved_test& one, const saved_test& other) {
  // A run without figures may have failed before it had options, and must still match.
  if (one.measurements.empty() || other.measurements.empty()) return true;
  if (!one.mix || !other.mix) return !one.mix && !other.mix;
  return one.mix->workload == other.mix->workload;
}

void match_mix_rows(compared_test& test, const criteria& chosen) {
  // OLD decides which figures are judged, so that NEW cannot pass by lacking them.
  const std::vector<judged_part> older = judged_parts(*test.older, chosen.figures);
  std::map<std::string_view, mix_part> newer;
  for (const mix_part& part : parts_of(*test.newer->mix)) newer.emplace(part.first().part, part);
  for (const judged_part& before : older) {
    const std::string& name = before.part.first().part;
    if (const auto now = newer.find(name); now != newer.end()) {
      match_part(test, before, {now->second, before.figures});
    } else if (has_a_judged_figure(before)) {
      test.parts_only_older.push_back(name);
    }
  }
}

void review_mix_rows(compared_test& test, const criteria& chosen) {
  std::map<std::pair<std::string_view, figure>, std::vector<compared_row*>> curves;
  for (compared_row& row : test.rows) {
    if (!row.mix) continue;
    if (waiting_explains(row)) make_unclear(row, unclear_cause::disturbance);
    if (row.mix->overload) {
      review_overload(row);
    } else if (is_step(row)) {
      curves[curve_of(row)].push_back(&row);
    } else if (!chosen.tolerance_percent && is_lone_tail(test, row)) {
      make_unclear(row, unclear_cause::lone_tail);
    }
  }
  for (auto& [key, steps] : curves) review_curve(steps);
}

std::vector<shown_row> rows_to_show(const compared_test& test) {
  std::map<std::pair<std::string_view, figure>, std::vector<const compared_row*>> curves;
  for (const compared_row& row : test.rows) {
    if (is_step(row)) curves[curve_of(row)].push_back(&row);
  }
  std::vector<shown_row> shown;
  for (const compared_row& row : test.rows) {
    if (!is_step(row)) {
      shown.push_back({&row, part_text(row)});
      continue;
    }
    const std::vector<const compared_row*>& steps = curves.at(curve_of(row));
    if (&row != steps.front()) continue;
    const compared_row* gravest = std::ranges::max(steps, {}, gravity_of);
    const auto alike = std::ranges::count_if(steps, [&](const compared_row* each) {
      return each->found.verdict == gravest->found.verdict;
    });
    shown.push_back({gravest, fmt::format("{} ({} of {})", part_text(*gravest), alike,
                                          counted(steps.size(), "step"))});
  }
  return shown;
}

}  // namespace verbench::tools::results
