#include "results/comparison/json.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <verbench/report/json.hpp>

#include "results/comparison/comparison.hpp"
#include "results/comparison/fabric/comparison.hpp"
#include "results/json/envelope.hpp"

namespace verbench::tools::results {
namespace {

using report::null_if_unset;
using report::or_null;

/// In the order of their enumerators.
constexpr std::array overall_keys{"no_regression", "unclear", "unfinished", "regressed"};
constexpr std::array row_keys{"same", "unclear", "better", "worse"};
constexpr std::array cause_keys{"",         "noise",        "one_connection", "disturbance",
                                "one_step", "offered_load", "lone_tail"};

std::string key_in(const auto& keys, auto value) {
  return keys.at(static_cast<std::size_t>(value));
}

/// Null for a change from 0.
json_tree write_percent(double ratio) {
  return std::isfinite(ratio) ? json_tree((ratio - 1) * 100) : json_tree();
}

json_tree write_head(const std::string& verdict, const std::optional<error>& problem,
                     const criteria& chosen) {
  json_tree head = report::envelope("comparison", {.problem = problem ? &*problem : nullptr});
  head["verdict"] = verdict;
  head["exit_code"] = problem ? static_cast<int>(problem->kind()) : 0;
  json_tree& given = head["criteria"];
  given["tolerance_percent"] = or_null(chosen.tolerance_percent);
  given["figures"] = json_tree::array();
  for (const figure which : chosen.figures) given["figures"].push_back(info_of(which).key);
  given["allow_missing"] = chosen.allow_missing;
  given["fail_unclear"] = chosen.fail_unclear;
  given["ignore_memory"] = chosen.ignore_memory;
  return head;
}

json_tree write_input(const saved_result& input) {
  json_tree out;
  out["file"] = input.source;
  out["suite"] = null_if_unset(input.suite);
  out["printed_by"] = null_if_unset(input.printed_by);
  out["started"] = null_if_unset(input.started);
  out["finished"] = input.finished;
  out["software"] = ran_on_software_device(input);
  out["problem"] = null_if_unset(input.problem);
  out["notes"] = input.notes;
  return out;
}

json_tree write_differences(const differences& found, const char* places_key) {
  json_tree all = json_tree::array();
  for (const difference& each : found) {
    json_tree& out = all.emplace_back();
    out["side"] = null_if_unset(each.side);
    out["key"] = each.key;
    out["old"] = or_null(each.older);
    out["new"] = or_null(each.newer);
    out[places_key] = null_if_unset(each.places);
  }
  return all;
}

json_tree write_counts(const auto& count_of) {
  json_tree out;
  for (const change_verdict verdict : {change_verdict::worse, change_verdict::better,
                                       change_verdict::unclear, change_verdict::same})
    out[key_in(row_keys, verdict)] = count_of(verdict);
  return out;
}

// A comparison of tests.

json_tree write_outcome(const saved_test* test) {
  if (test == nullptr) return {};
  json_tree out;
  out["name"] = test->name;
  out["result"] = name_of(test->outcome);
  out["status"] = test->status;
  out["reason"] = null_if_unset(test->reason);
  out["known_issue"] = null_if_unset(test->known_issue);
  out["memory"] = test->measurements.empty() ? json_tree() : json_tree(test->memory.label());
  return out;
}

/// Either side of `test` may be null.
json_tree write_test(const compared_test& test, const comparison& found) {
  json_tree out;
  out["name"] = (test.newer != nullptr ? test.newer : test.older)->name;
  out["old"] = write_outcome(test.older);
  out["new"] = write_outcome(test.newer);
  const regression* lost = found.regression_of(test.newer != nullptr ? *test.newer : *test.older);
  out["regression"] = lost != nullptr ? json_tree(lost->what) : json_tree();
  out["sizes_only_old_bytes"] = test.sizes_only_older;
  out["sizes_only_new_bytes"] = test.sizes_only_newer;
  out["sizes_without_figure_bytes"] = test.sizes_without_figure;
  out["sizes_lost_figure_bytes"] = test.sizes_lost_figure;
  if ((test.newer != nullptr ? test.newer : test.older)->mix)
    out["parts_only_old"] = test.parts_only_older;
  return out;
}

json_tree write_side(figure which, double average, const std::vector<double>& samples,
                     std::optional<double> disturbance) {
  json_tree out;
  const std::string key(info_of(which).key);
  out[key] = average;
  out["samples_" + key] = samples;
  out["disturbance_share"] = or_null(disturbance);
  return out;
}

json_tree write_compared_row(const compared_test& test, const compared_row& row) {
  const auto& [size_bytes, samples, found, mix] = row;
  json_tree out;
  out["test"] = test.newer->name;
  out["size_bytes"] = size_bytes;
  if (mix) {
    out["part"] = mix->part;
    out["share_of_highest"] = or_null(mix->share);
    out["overloaded_now"] = mix->overload.has_value();
  }
  out["figure"] = info_of(samples.which).key;
  out["old"] = write_side(samples.which, found.older, samples.older, samples.older_disturbance);
  out["new"] = write_side(samples.which, found.newer, samples.newer, samples.newer_disturbance);
  out["change_percent"] = write_percent(found.ratio);
  json_tree& interval = out["interval"];
  if (found.interval) {
    interval["low_percent"] = write_percent(found.interval->low);
    interval["high_percent"] = write_percent(found.interval->high);
  }
  out["tolerance_percent"] = found.tolerance_percent;
  out["verdict"] = key_in(row_keys, found.verdict);
  out["unclear_because"] = null_if_unset(key_in(cause_keys, found.cause));
  return out;
}

std::string dump_tests(json_tree head, const comparison& found) {
  head["counts"] = write_counts([&](change_verdict verdict) { return found.count(verdict); });
  head["host_changes"] = write_differences(environment_differences(found), "tests");
  head["option_changes"] = write_differences(option_differences(found), "tests");
  json_tree& tests = head["tests"] = json_tree::array();
  std::vector<std::pair<const compared_test*, const compared_row*>> rows;
  for (const compared_test& test : found.tests) {
    tests.push_back(write_test(test, found));
    for (const compared_row& row : test.rows) rows.emplace_back(&test, &row);
  }
  for (const saved_test* test : found.only_older) tests.push_back(write_test({test}, found));
  for (const saved_test* test : found.only_newer)
    tests.push_back(write_test({nullptr, test}, found));
  return dump_with_rows(head, rows.size(), [&](std::size_t i) {
    return write_compared_row(*rows[i].first, *rows[i].second);
  });
}

// A comparison of fabrics.

json_tree write_ranks(const saved_fabric& older, const saved_fabric& newer,
                      const fabric_comparison& found) {
  json_tree all = json_tree::array();
  const auto add = [&](const saved_rank& rank, std::optional<rank_number> before,
                       std::optional<rank_number> now) {
    json_tree& out = all.emplace_back();
    out["place"] = rank.place();
    out["old"] = or_null(before);
    out["new"] = or_null(now);
    out["problem"] = null_if_unset(rank.problem);
    out["lost"] = now && std::ranges::binary_search(found.judged.lost_ranks, *now);
  };
  for (rank_number rank = 0; rank < newer.ranks.size(); ++rank)
    add(newer.ranks[rank], found.matched.older_rank[rank], rank);
  for (rank_number rank = 0; rank < older.ranks.size(); ++rank) {
    if (!found.matched.still_present[rank]) add(older.ranks[rank], rank, std::nullopt);
  }
  return all;
}

json_tree write_fabric_summary(const saved_fabric& older, const saved_fabric& newer,
                               const fabric_comparison& found) {
  const fabric_verdict& judged = found.judged;
  json_tree out;
  out["test"] = newer.test;
  out["size_bytes"] = or_null(newer.size_bytes);
  out["figure"] = info_of(newer.which).key;
  out["median_change_percent"] =
      judged.median_ratio ? write_percent(*judged.median_ratio) : json_tree();
  out["whole_regressed"] = judged.whole_regressed;
  out["newly_fails"] = judged.newly_fails;
  out["whole_tolerance_percent"] = judged.tolerances.whole;
  out["part_tolerance_percent"] = judged.tolerances.part;
  out["single_run_tolerance_percent"] = judged.tolerances.single_run;
  json_tree& missing = out["missing_pairs"] = json_tree::array();
  for (const saved_pair* pair : found.matched.only_older)
    missing.push_back(json_tree::array({pair->from, pair->to}));
  for (const auto& [key, findings] : {std::pair("new_findings", &judged.new_findings),
                                      {"gone_findings", &judged.gone_findings}}) {
    json_tree& list = out[key] = json_tree::array();
    for (const saved_outlier* each : *findings)
      list.push_back({{"blames", info_of(each->kind).key}, {"text", each->text}});
  }
  out["ranks"] = write_ranks(older, newer, found);
  return out;
}

std::string dump_fabrics(json_tree head, const saved_fabric& older, const saved_fabric& newer,
                         const fabric_comparison& found) {
  std::unordered_map<const saved_pair*, change_verdict> flagged;
  for (const changed_pair& pair : found.judged.pairs) flagged[pair.now] = change_verdict::worse;
  for (const saved_pair* pair : found.judged.unclear) flagged[pair] = change_verdict::unclear;
  const auto verdict_of = [&](const matched_pair& pair) {
    const auto known = flagged.find(pair.newer);
    if (known != flagged.end()) return known->second;
    const bool works_again = !older.figure_of(*pair.older) && newer.figure_of(*pair.newer);
    return works_again ? change_verdict::better : change_verdict::same;
  };
  const std::vector<matched_pair>& pairs = found.matched.pairs;
  head["counts"] = write_counts(
      [&](change_verdict verdict) { return std::ranges::count(pairs, verdict, verdict_of); });
  head["host_changes"] = write_differences(changed_hosts(older, newer, found.matched), "hosts");
  head["option_changes"] = write_differences(changed_options(older, newer), "hosts");
  head["fabric"] = write_fabric_summary(older, newer, found);
  const std::string key(info_of(newer.which).key);
  return dump_with_rows(head, pairs.size(), [&](std::size_t i) {
    const std::optional<double> before = older.figure_of(*pairs[i].older);
    const std::optional<double> after = newer.figure_of(*pairs[i].newer);
    json_tree out;
    out["from"] = pairs[i].newer->from;
    out["to"] = pairs[i].newer->to;
    out["old"][key] = or_null(before);
    out["new"][key] = or_null(after);
    out["change_percent"] = before && after ? write_percent(*after / *before) : json_tree();
    out["verdict"] = key_in(row_keys, verdict_of(pairs[i]));
    return out;
  });
}

}  // namespace

std::string as_json(const comparison_outcome& found, const criteria& chosen) {
  json_tree head =
      write_head(key_in(overall_keys, found.verdict()), problem_with(found, chosen), chosen);
  head["summary"] = found.conclusion;
  head["regressed"] = found.regressed;
  head["old"] = write_input(*found.older);
  head["new"] = write_input(*found.newer);
  if (found.tests) return dump_tests(std::move(head), *found.tests);
  return dump_fabrics(std::move(head), *found.older->fabric, *found.newer->fabric, *found.fabric);
}

std::string as_json(const error& problem, const criteria& chosen) {
  return dump_with_rows(write_head("not_compared", problem, chosen), 0, {});
}

}  // namespace verbench::tools::results
