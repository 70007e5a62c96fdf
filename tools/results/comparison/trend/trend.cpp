#include "results/comparison/trend/trend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "results/comparison/mix_figures.hpp"
#include "results/comparison/rounds.hpp"
#include "results/comparison/trend/sort_stably.hpp"

namespace verbench::tools::results {
namespace {

/// Only the user changes these, so other values make another test. A setting that a driver or a
/// switch can change, such as the MTU, is instead shown as a possible cause of a change.
constexpr auto workload_settings = std::to_array<std::string_view>(
    {"queue_pairs", "threads", "tx_depth", "post_list", "receive_list", "bidirectional", "reversed",
     "events", "paced", "dual_port", "multicast", "shared_receives", "data_validation",
     "nic_timestamps"});

/// Likewise, but a file lacks these unless they were used, so their absence is a value too.
constexpr auto optional_workload_settings =
    std::to_array<std::string_view>({"sges", "working_set_bytes", "regions", "access", "probe_qp",
                                     "probe_per_s", "probe_service_level", "probe_dscp"});

/// The step of a sweep whose latency is followed. Nearer the highest rate, a change of that rate
/// would move the latency too.
constexpr double followed_share = 0.5;

struct trend_rules {
  const criteria& chosen;
  bool ignore_hosts;
};

facts workload_of(const saved_test& test, const trend_rules& rules) {
  facts found{{"variant", test.variant}};
  if (!rules.chosen.ignore_memory) found.emplace_back("memory", test.memory.label());
  for (const std::string_view key : workload_settings)
    found.emplace_back(key, value_of(test.options, key));
  for (const std::string_view key : optional_workload_settings) {
    const std::string_view value = value_of(test.options, key);
    found.emplace_back(key, value.empty() ? "unused" : value);
  }
  // One saved log can hold the tables of several hosts.
  for (const char* key : {"host", "device"}) {
    if (!rules.ignore_hosts) found.emplace_back(key, value_of(test.local, key));
  }
  std::erase_if(found, [](const auto& fact) { return fact.second.empty(); });
  return found;
}

std::vector<test_trend> tests_in(const result_list& runs, const criteria& chosen) {
  std::vector<test_trend> tests;
  std::unordered_map<std::string, std::size_t> index_of;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const std::vector<saved_test>& ran = runs[run]->tests;
    for (const saved_test& test : ran) {
      const bool drops_memory = chosen.ignore_memory &&
                                test.name == test.memory.labelled(test.variant) &&
                                std::ranges::count(ran, test.variant, &saved_test::variant) == 1;
      const std::string& name = drops_memory ? test.variant : test.name;
      const auto [place, is_new] = index_of.try_emplace(name, tests.size());
      if (is_new) tests.push_back({name, std::vector<const saved_test*>(runs.size())});
      tests[place->second].by_run[run] = &test;
    }
  }
  return tests;
}

test_state state_of(const saved_test& test, const saved_result& run) {
  if (test.outcome == verdict::fail)
    return test.known_issue.empty() ? test_state::fail : test_state::known_failure;
  // A benchmark that was stopped is read as skipped.
  if (test.outcome == verdict::skip)
    return run.finished || run.kind == origin::suite ? test_state::skip : test_state::not_run;
  return std::ranges::all_of(test.measurements, &measurement::has_figure) ? test_state::pass
                                                                          : test_state::no_figure;
}

std::vector<test_state> states_of(const test_trend& test, const result_list& runs) {
  std::set<std::string_view> suites;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (test.by_run[run] != nullptr && runs[run]->kind == origin::suite)
      suites.insert(runs[run]->suite);
  }
  std::vector<test_state> states(runs.size(), test_state::not_run);
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const saved_result& result = *runs[run];
    if (test.by_run[run] != nullptr) {
      states[run] = state_of(*test.by_run[run], result);
    } else if (result.kind == origin::suite && result.finished && suites.contains(result.suite)) {
      states[run] = test_state::absent;
    }
  }
  return states;
}

std::vector<figure> figures_to_follow(const measurement& row, const criteria& chosen) {
  if (has_chosen_figure(row, chosen.figures)) return chosen.figures;
  for (const figure which : headline_figures) {
    if (row[which]) return {which};
  }
  return {};
}

/// The key is the size, the part of a mix, and the figure.
using histories_by_row =
    std::map<std::tuple<std::uint64_t, std::string, figure>, std::vector<run_value>>;

void add_values(histories_by_row& rows, const saved_test& test, std::size_t run,
                std::optional<double> disturbance_of_run, const criteria& chosen) {
  const auto add = [&](const rounds_of_size& rounds, const std::string& part, figure which) {
    independent_values found = values_of(which, rounds);
    std::erase_if(found.values, [](double value) { return !std::isfinite(value); });
    if (found.values.empty()) return;
    rows[{rounds.front()->size_bytes, part, which}].push_back(
        {run, std::move(found.values), found.one_connection,
         std::max(disturbance_of(rounds), disturbance_of_run)});
  };
  if (test.mix) {
    for (const judged_part& each : judged_parts(test, chosen.figures)) {
      const mix_row& first = each.part.first();
      if (std::abs(first.share().value_or(followed_share) - followed_share) > 1e-6) continue;
      for (const figure which : each.figures) add(each.rounds_for(which), first.part, which);
    }
    return;
  }
  for (auto& [size, rounds] : rounds_by_size(test)) {
    std::erase_if(rounds, [](const measurement* each) { return !each->has_figure(); });
    if (rounds.empty()) continue;
    for (const figure which : figures_to_follow(*rounds.front(), chosen)) add(rounds, "", which);
  }
}

/// Gives each workload rows of its own, and adds a finding wherever the workload changes.
void add_rows(test_trend& test, std::span<const std::optional<double>> disturbances,
              const trend_rules& rules) {
  std::vector<std::size_t> measured;
  std::vector<facts> workloads;
  for (std::size_t run = 0; run < test.by_run.size(); ++run) {
    if (test.by_run[run] == nullptr || test.by_run[run]->measurements.empty()) continue;
    measured.push_back(run);
    workloads.push_back(workload_of(*test.by_run[run], rules));
  }
  for (const std::vector<std::size_t>& group : group_agreeing(workloads)) {
    histories_by_row rows;
    for (const std::size_t index : group) {
      const std::size_t run = measured[index];
      add_values(rows, *test.by_run[run], run, disturbances[run], rules.chosen);
    }
    for (auto& [key, values] : rows) {
      const auto& [size, part, which] = key;
      test.rows.push_back(
          {.size_bytes = size, .history = {which, std::move(values)}, .part = part});
    }
    if (group.front() != 0)
      test.findings.push_back(
          {.about = finding::subject::settings, .run = measured[group.front()]});
  }
}

void add_shifts(std::vector<test_trend>& tests, const criteria& chosen) {
  std::vector<row_history> histories;
  for (const test_trend& test : tests) {
    for (const trend_row& row : test.rows) histories.push_back(row.history);
  }
  std::vector<row_shifts> found = find_shifts(histories, chosen.tolerance_percent);
  auto next = found.begin();
  for (test_trend& test : tests) {
    for (trend_row& row : test.rows) row.found = std::move(*next++);
  }
}

/// Sets `previous`, and what differs between that run and the finding's.
void add_context(finding& found, const test_trend& test, const host_history& hosts) {
  const auto is_comparable = [&](std::size_t run) {
    if (found.about == finding::subject::outcome) return test.states[run] != test_state::not_run;
    return test.by_run[run] != nullptr && !test.by_run[run]->measurements.empty();
  };
  found.previous = found.first - 1;
  while (found.previous > 0 && !is_comparable(found.previous)) --found.previous;
  found.hosts = hosts.between(found.previous, found.last);
  const saved_test* before = test.by_run[found.previous];
  const saved_test* after = test.by_run[found.last];
  if (before == nullptr || after == nullptr) return;
  for (difference& each : memory_differences(*before, *after))
    found.hosts.push_back(std::move(each));
  found.options = fact_differences(before->options, after->options, false);
  for (const difference& each : fact_differences(before->options, after->options)) {
    const bool is_known = !before->options.empty() && !after->options.empty();
    if (is_known && !(each.older && each.newer) &&
        std::ranges::count(optional_workload_settings, each.key) != 0)
      found.options.push_back(
          {each.key, each.older.value_or("unused"), each.newer.value_or("unused")});
  }
  if (!before->variant.empty() && !after->variant.empty() && before->variant != after->variant)
    found.options.push_back({"variant", before->variant, after->variant});
}

void follow_tests(trend& series, const trend_rules& rules) {
  std::vector<std::optional<double>> disturbances;
  for (const saved_result* run : series.runs) disturbances.push_back(disturbance_of(*run));
  for (test_trend& test : series.tests) {
    test.states = states_of(test, series.runs);
    add_rows(test, disturbances, rules);
  }
  add_shifts(series.tests, rules.chosen);
  for (test_trend& test : series.tests) {
    for (finding& each : findings_in(test, rules.chosen)) test.findings.push_back(std::move(each));
    for (finding& each : test.findings) add_context(each, test, series.hosts);
    sort_stably(test.findings, std::less{}, &finding::run);
    test.status = status_of(test, rules.chosen);
  }
  sort_stably(series.tests, std::less{}, &test_trend::status);
}

bool has_enough_runs(const test_trend& test) {
  const auto lacking = static_cast<std::size_t>(std::ranges::count(test.by_run, nullptr));
  return test.by_run.size() - lacking >= min_runs_for_trend;
}

result_list superseded_in(const trend& series) {
  std::set<std::size_t> current{series.runs.size() - 1};
  for (const test_trend& test : series.tests) {
    std::size_t last = series.runs.size() - 1;
    while (last > 0 && test.states[last] == test_state::not_run) --last;
    current.insert(last);
  }
  result_list found;
  for (std::size_t run = 0; run < series.runs.size(); ++run) {
    if (!current.contains(run)) found.push_back(series.runs[run]);
  }
  return found;
}

void check_figures(const trends& found, const criteria& chosen) {
  std::set<figure> followed;
  for (const trend& series : found.series) {
    for (const test_trend& test : series.tests) {
      for (const trend_row& row : test.rows) followed.insert(row.history.which);
    }
  }
  for (const figure which : chosen.figures) {
    if (found.series.empty() || followed.contains(which)) continue;
    throw_usage(fmt::format("--figure {} is in no test that has a trend", info_of(which).key),
                "name another, or leave it out");
  }
}

}  // namespace

trends find_trends(const result_list& results, const criteria& chosen, bool ignore_hosts) {
  trends found;
  for (const result_list& runs : split_into_series(results, ignore_hosts)) {
    trend series{.runs = runs, .tests = tests_in(runs, chosen)};
    if (std::ranges::none_of(series.tests, has_enough_runs)) {
      found.left_out.insert(found.left_out.end(), runs.begin(), runs.end());
      continue;
    }
    follow_tests(series, {chosen, ignore_hosts});
    for (const saved_result* run : superseded_in(series)) found.superseded.push_back(run);
    found.series.push_back(std::move(series));
  }
  check_figures(found, chosen);
  return found;
}

}  // namespace verbench::tools::results
