// Turns a test's states and its rows' shifts into findings, and into one status.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "results/comparison/trend/sort_stably.hpp"
#include "results/comparison/trend/trend.hpp"
#include "results/stats/median.hpp"

namespace verbench::tools::results {
namespace {

// Outcomes.

/// The runs in which the test ran, or should have.
std::vector<std::size_t> runs_with_state(const test_trend& test) {
  std::vector<std::size_t> runs;
  for (std::size_t run = 0; run < test.states.size(); ++run) {
    if (test.states[run] != test_state::not_run) runs.push_back(run);
  }
  return runs;
}

bool is_missing(test_state state) {
  return state == test_state::skip || state == test_state::absent;
}

/// Follows the rules of a comparison.
change_verdict verdict_between(test_state before, test_state after, const criteria& chosen) {
  if (before == test_state::absent || after == test_state::known_failure)
    return change_verdict::same;
  if (after == test_state::pass) return change_verdict::better;
  if (is_missing(after)) {
    const bool is_lost = before == test_state::pass || before == test_state::no_figure;
    return is_lost && !chosen.allow_missing ? change_verdict::worse : change_verdict::same;
  }
  if (after == test_state::no_figure)
    return before == test_state::pass ? change_verdict::worse : change_verdict::same;
  return before == test_state::known_failure ? change_verdict::same : change_verdict::worse;
}

void add_outcomes(std::vector<finding>& found, const test_trend& test, const criteria& chosen) {
  const std::vector<std::size_t> runs = runs_with_state(test);
  for (std::size_t i = 1; i < runs.size(); ++i) {
    const test_state before = test.states[runs[i - 1]];
    const test_state now = test.states[runs[i]];
    if (before == now) continue;
    found.push_back({.verdict = verdict_between(before, now, chosen), .run = runs[i]});
    if (before == test_state::pass && i + 1 < runs.size() && test.states[runs[i + 1]] == before) {
      found.back().kind = shift_kind::one_off;
      ++i;
    }
  }
}

trend_status status_of_outcomes(const test_trend& test, const criteria& chosen) {
  const std::vector<std::size_t> runs = runs_with_state(test);
  if (runs.empty()) return trend_status::too_few_runs;
  const test_state now = test.states[runs.back()];
  const auto was_better = [&](std::size_t run) {
    const test_state then = test.states[run];
    return then != now && verdict_between(then, now, chosen) == change_verdict::worse;
  };
  if (std::ranges::any_of(runs, was_better)) return trend_status::worse;
  if (now == test_state::fail) return trend_status::failing;

  trend_status status = is_missing(now) ? trend_status::skipped : trend_status::steady;
  if (runs.size() < min_runs_for_trend) status = trend_status::too_few_runs;
  if (now == test_state::known_failure) status = trend_status::known_issue;
  bool has_been_worse = false;
  for (const finding& each : test.findings) {
    if (each.about == finding::subject::figures) continue;
    if (each.kind == shift_kind::one_off) {
      status = std::min(status, trend_status::one_off);
    } else if (each.verdict == change_verdict::better && now == test_state::pass) {
      status = std::min(status, has_been_worse ? trend_status::recovered : trend_status::better);
    } else {
      has_been_worse = has_been_worse || each.verdict == change_verdict::worse;
      status = std::min(status, trend_status::changed);
    }
  }
  return status;
}

// Figures.

/// The logarithm of the ratio, without its sign. A change from 0 or to 0 counts as very large.
double size_of(const shift& moved) {
  return std::abs(std::log(std::clamp(moved.found.ratio, 1e-9, 1e9)));
}

/// The run that the shifts point to most. A row that is sure of its run counts for more. A drift
/// points to its middle, since its ends are vague.
std::size_t likeliest_run(std::span<const shifted_row> rows) {
  const auto run_of = [](const shift& moved) {
    return moved.kind == shift_kind::drift ? std::midpoint(moved.first, moved.last) : moved.run;
  };
  std::map<std::size_t, double> votes;
  for (const auto& [row, moved] : rows) votes[run_of(moved)] = 0;
  for (const auto& [row, moved] : rows) {
    const double weight = 1 / static_cast<double>(moved.last - moved.first + 1);
    votes[run_of(moved)] += weight;
    for (auto& [run, count] : votes) {
      if (run >= moved.first && run <= moved.last) count += weight;
    }
  }
  return std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
}

/// Removes from `rows` the shifts that could be at their likeliest run, and returns them as one.
/// The shifts must be of one kind and have one verdict.
finding take_finding(std::vector<shifted_row>& rows) {
  const shift any = rows.front().moved;
  const std::size_t run = likeliest_run(rows);
  const auto taken = std::ranges::partition(rows, [&](const shifted_row& each) {
    return run < each.moved.first || run > each.moved.last;
  });
  finding made{finding::subject::figures, any.kind, any.found.verdict, run};
  made.rows.assign(taken.begin(), taken.end());
  rows.erase(taken.begin(), taken.end());
  sort_stably(made.rows, std::greater{},
              [](const shifted_row& each) { return size_of(each.moved); });

  std::vector<double> firsts;
  std::vector<double> lasts;
  for (const auto& [row, moved] : made.rows) {
    firsts.push_back(static_cast<double>(moved.first));
    lasts.push_back(static_cast<double>(moved.last));
  }
  // A step is where all its rows allow. The ends of a drift are vague, so the rows' median is used.
  const bool drifts = made.kind == shift_kind::drift;
  made.first = static_cast<std::size_t>(drifts ? *median_of(firsts, middle_of_two::lower)
                                               : std::ranges::max(firsts));
  made.last = static_cast<std::size_t>(drifts ? *median_of(lasts, middle_of_two::upper)
                                              : std::ranges::min(lasts));
  if (drifts) made.run = made.last;
  return made;
}

/// Noise can make a drift look like a step in some rows, and a step like a drift. Such rows are
/// vague about their run, or are a few rows that moved less than the others.
bool is_part_of(const finding& lesser, const finding& greater) {
  const bool overlaps = lesser.first <= greater.last && lesser.last >= greater.first;
  if (!overlaps || lesser.verdict != greater.verdict || lesser.rows.size() >= greater.rows.size() ||
      lesser.kind == shift_kind::one_off || greater.kind == shift_kind::one_off)
    return false;
  const bool is_minor = 4 * lesser.rows.size() <= greater.rows.size() &&
                        size_of(lesser.rows.front().moved) < size_of(greater.rows.front().moved);
  return is_minor || (lesser.first != lesser.last && lesser.kind != greater.kind);
}

void add_figures(std::vector<finding>& found, const test_trend& test) {
  std::map<std::pair<shift_kind, change_verdict>, std::vector<shifted_row>> alike;
  for (std::size_t row = 0; row < test.rows.size(); ++row) {
    for (const shift& moved : test.rows[row].found.shifts)
      alike[{moved.kind, moved.found.verdict}].push_back({row, moved});
  }
  std::vector<finding> all;
  for (auto& [key, rows] : alike) {
    while (!rows.empty()) all.push_back(take_finding(rows));
  }
  sort_stably(all, std::greater{}, [](const finding& each) { return each.rows.size(); });
  std::vector<finding> kept;
  for (finding& each : all) {
    const auto whole = std::ranges::find_if(
        kept, [&](const finding& greater) { return is_part_of(each, greater); });
    if (whole == kept.end()) {
      kept.push_back(std::move(each));
    } else {
      whole->rows.insert(whole->rows.end(), each.rows.begin(), each.rows.end());
    }
  }
  for (finding& each : kept) {
    const std::size_t latest = test.rows[each.rows.front().row].history.values.back().run;
    each.is_unconfirmed = each.kind == shift_kind::step && each.run == latest;
    found.push_back(std::move(each));
  }
}

/// Where the lasting shifts have left a row.
trend_status status_after(std::span<const shift> lasting) {
  if (lasting.empty()) return trend_status::steady;
  if (lasting.back().found.verdict == change_verdict::worse) return trend_status::worse;
  double gain = 0;
  double largest_loss = 0;
  for (const shift& each : lasting) {
    const bool is_loss = each.found.verdict == change_verdict::worse;
    gain += is_loss ? -size_of(each) : size_of(each);
    if (is_loss) largest_loss = std::max(largest_loss, size_of(each));
  }
  if (largest_loss == 0) return trend_status::better;
  // The levels are estimates, so a row is back if it has made up most of its loss.
  const double slack =
      std::max(std::log1p(lasting.back().found.tolerance_percent / 100), largest_loss / 4);
  if (std::abs(gain) <= slack) return trend_status::recovered;
  return gain > 0 ? trend_status::better : trend_status::worse;
}

trend_status status_of_row(const trend_row& row) {
  trend_status status = row.found.is_noisy ? trend_status::unclear : trend_status::steady;
  std::vector<shift> lasting;
  for (const shift& each : row.found.shifts) {
    const bool is_latest =
        each.kind == shift_kind::step && each.run == row.history.values.back().run;
    if (each.found.verdict == change_verdict::unclear) {
      status = std::min(status, trend_status::unclear);
    } else if (each.kind == shift_kind::one_off) {
      status = std::min(status, trend_status::one_off);
    } else if (is_latest && each.found.verdict == change_verdict::worse) {
      status = trend_status::worse_in_latest;
    } else {
      lasting.push_back(each);
    }
  }
  return std::min(status, status_after(lasting));
}

}  // namespace

std::vector<finding> findings_in(const test_trend& test, const criteria& chosen) {
  std::vector<finding> found;
  add_outcomes(found, test, chosen);
  add_figures(found, test);
  return found;
}

trend_status status_of(const test_trend& test, const criteria& chosen) {
  trend_status status = status_of_outcomes(test, chosen);
  // As in a comparison, a known issue covers the test's figures too.
  const std::vector<std::size_t> runs = runs_with_state(test);
  if (!runs.empty() && test.states[runs.back()] == test_state::known_failure) return status;
  const auto is_judged = [](const trend_row& row) {
    return row.history.values.size() >= min_runs_for_trend;
  };
  if (!test.rows.empty() && std::ranges::none_of(test.rows, is_judged))
    return std::min(status, trend_status::too_few_runs);
  for (const trend_row& row : test.rows) status = std::min(status, status_of_row(row));
  return status;
}

}  // namespace verbench::tools::results
