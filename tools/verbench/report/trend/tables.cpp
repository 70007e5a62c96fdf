#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/escape.hpp"
#include "report/trend/sections.hpp"
#include "results/comparison/format.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_names = 5;

std::string some_of(const std::vector<std::string>& names) {
  return fmt::format("{}", fmt::join(results::truncated(names, max_names), ", "));
}

std::string lower_case_name(trend_status status) {
  std::string name = badge_of(status).text;
  for (char& each : name) each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return name;
}

/// Only STEADY is a pass, and it needs a test that ran often enough to show it.
cell word_for(const std::map<trend_status, std::size_t>& counts) {
  const trend_status first = counts.begin()->first;
  if (first <= trend_status::failing) return badge_of(first);
  if (first <= trend_status::changed) return {"CHANGED", cell_style::doubtful};
  if (counts.contains(trend_status::unclear) || !counts.contains(trend_status::steady)) {
    const bool has_only_one_offs = counts.size() == 1 && first == trend_status::one_off;
    if (!has_only_one_offs) return {"UNCLEAR", cell_style::doubtful};
  }
  if (first == trend_status::one_off) return {"NO LASTING CHANGE", cell_style::doubtful};
  return {"STEADY", cell_style::good};
}

bool is_lasting(const finding& found) {
  return found.kind != results::shift_kind::one_off &&
         found.verdict != results::change_verdict::unclear;
}

/// The tests with a lasting change, by the run of the change. A drift has no one run.
std::map<std::size_t, std::vector<std::string>> changed_by_run(const trend& series) {
  std::map<std::size_t, std::vector<std::string>> names;
  for (const test_trend& test : series.tests) {
    std::set<std::size_t> runs;
    for (const finding& each : test.findings) {
      if (is_lasting(each) && each.kind == results::shift_kind::step) runs.insert(each.run);
    }
    for (const std::size_t run : runs) names[run].push_back(legible(test.name, 80));
  }
  return names;
}

/// A sentence for each of the last few runs in which tests changed.
void add_latest_changes(std::vector<std::string>& sentences, const trend& series) {
  constexpr std::size_t max_runs = 3;
  std::map<std::size_t, std::vector<std::string>> changed = changed_by_run(series);
  while (changed.size() > max_runs) changed.erase(changed.begin());
  for (const auto& [run, names] : changed) {
    const std::string hosts = differences_text(series.hosts.between(run - 1, run));
    sentences.push_back(fmt::format("Changed in {}: {}.{}", run_name(series, run), some_of(names),
                                    hosts.empty() ? "" : " On the hosts: " + hosts + '.'));
  }
}

/// Such as "PASS ×30, FAIL ×2", for a reader who cannot see the drawing.
std::string outcomes_text(const test_trend& test) {
  constexpr std::size_t max_stretches = 6;
  std::vector<std::pair<test_state, std::size_t>> stretches;
  for (const test_state state : test.states) {
    if (state == test_state::not_run) continue;
    if (stretches.empty() || stretches.back().first != state) stretches.emplace_back(state, 0);
    ++stretches.back().second;
  }
  std::vector<std::string> parts;
  parts.reserve(stretches.size());
  for (const auto& [state, runs] : stretches)
    parts.push_back(fmt::format("{} ×{}", badge_of(state).text, runs));
  if (parts.size() > max_stretches) {
    parts.erase(parts.begin() + 1, parts.end() - max_stretches);
    parts.front() = "…";
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// What there is to say about a test that has no findings.
std::string unchanged_text(const test_trend& test) {
  const auto latest = std::ranges::find_if(test.by_run.rbegin(), test.by_run.rend(),
                                           [](const auto* ran) { return ran != nullptr; });
  if ((*latest)->outcome != results::verdict::pass) return legible((*latest)->reason, 160);
  const auto noisy =
      std::ranges::count_if(test.rows, [](const trend_row& row) { return row.found.is_noisy; });
  if (noisy != 0) {
    return fmt::format("Noise could hide a large change in {} of {}", noisy,
                       count_of(test.rows.size(), "row"));
  }
  const trend_row* row = leading_row(test);
  if (row == nullptr) return {};
  const auto [low, high] =
      std::ranges::minmax_element(row->history.values, {}, &results::run_value::value);
  return fmt::format("{} to {} {} {}", rounded(low->value), rounded(high->value),
                     unit_of(row->history.which), place_of(*row));
}

std::string context_text(const finding& found) {
  results::differences all = found.hosts;
  all.insert(all.end(), found.options.begin(), found.options.end());
  return all.empty() ? "nothing recorded" : differences_text(all);
}

/// A row for each finding. Only the first names the test.
void add_test(table& made, const trend& series, const test_trend& test, const std::string& chart) {
  std::vector<cell> start{badge_of(test.status),
                          {test.name, cell_style::plain, chart},
                          {.text = outcomes_text(test), .drawing = history_drawing(series, test)}};
  const auto add = [&](std::string when, std::string what, std::string context) {
    std::vector<cell>& cells = made.rows.emplace_back(std::exchange(start, std::vector<cell>(3)));
    cells.insert(cells.end(), {{std::move(when)}, {std::move(what)}, {std::move(context)}});
  };
  const std::vector<const finding*> shown = main_findings(test);
  for (const finding* each : shown)
    add(when_text(series, *each), change_text(test, *each), context_text(*each));
  if (shown.empty()) add("", unchanged_text(test), "");
  if (const std::size_t others = test.findings.size() - shown.size(); others != 0)
    add("", fmt::format("and {}, which the CSV form lists", count_of(others, "other")), "");
}

/// What changed in a run at one size, or for the whole test if `size` is null.
std::string changes_at(const test_trend& test, std::size_t run, const size_rounds* size) {
  constexpr std::array kinds{"step", "drift", "one-off"};
  constexpr std::array verdicts{"neutral", "unclear", "better", "worse"};
  std::set<std::string> words;
  for (const finding& each : test.findings) {
    const auto is_here = [&](const results::shifted_row& moved) {
      const trend_row& row = test.rows[moved.row];
      return size != nullptr && row.size_bytes == size->size_bytes && row.part == size->part;
    };
    if (each.run != run || (!each.rows.empty() && std::ranges::none_of(each.rows, is_here)))
      continue;
    const char* what = kinds.at(static_cast<std::size_t>(each.kind));
    if (each.about == finding::subject::outcome) what = "outcome";
    if (each.about == finding::subject::settings) what = "settings";
    words.insert(fmt::format("{} {}", verdicts.at(static_cast<std::size_t>(each.verdict)), what));
  }
  return fmt::format("{}", fmt::join(words, "; "));
}

}  // namespace

banner verdict_on(const trends& found) {
  std::map<trend_status, std::size_t> counts;
  std::size_t tests = 0;
  std::size_t runs = 0;
  std::vector<std::string> worse;
  for (const trend& series : found.series) {
    tests += series.tests.size();
    runs += series.runs.size();
    for (const test_trend& test : series.tests) {
      ++counts[test.status];
      if (test.status <= trend_status::worse_in_latest) worse.push_back(legible(test.name, 80));
    }
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [status, count] : counts)
    parts.push_back(fmt::format("{} {}", count, lower_case_name(status)));
  banner made{word_for(counts), fmt::format("The trend of {} in {}: {}", count_of(tests, "test"),
                                            count_of(runs, "run"), fmt::join(parts, ", "))};
  if (!worse.empty()) made.reasons.push_back(fmt::format("Worse: {}.", some_of(worse)));
  if (found.series.size() == 1) add_latest_changes(made.reasons, found.series.front());
  return made;
}

std::vector<std::string> caveats_on(const trends& found) {
  std::vector<std::string> sentences;
  std::vector<std::string> names;
  for (const results::saved_result* each : found.left_out) names.push_back(each->source);
  if (!names.empty()) {
    sentences.push_back(fmt::format(
        "No trend for {}. A trend needs three runs of a test on the same hosts and devices, all "
        "with a date or all without. --ignore-hosts joins runs on different hosts.",
        some_of(names)));
  }
  const auto start_of = [](const results::saved_result* run) { return run->started; };
  for (const trend& series : found.series) {
    const auto tie = std::ranges::adjacent_find(series.runs, {}, start_of);
    if (!is_dated(*series.runs.front())) {
      sentences.push_back(
          fmt::format("{} and {} have no date, so their trend is in the order of the command line.",
                      series.runs.front()->source, count_of(series.runs.size() - 1, "other file")));
    } else if (tie != series.runs.end()) {
      sentences.push_back(fmt::format(
          "Runs with the same start time, such as {} and {}, are in the order of the command line.",
          tie[0]->source, tie[1]->source));
    }
  }
  return sentences;
}

std::string title_of(const trend& series) {
  const std::string link = link_of(series.hosts.latest());
  return fmt::format("{}{}{}, from {} to {}", link, link.empty() ? "" : ": ",
                     count_of(series.runs.size(), "run"), date_of(series, 0),
                     date_of(series, series.runs.size() - 1));
}

table tests_table(const trend& series, const std::vector<std::string>& charts, bool is_short) {
  table made{{{"Trend"},
              {"Test", content::prose},
              {"History"},
              {"When", content::prose},
              {"What", content::prose},
              {"Changed with it", content::prose}}};
  for (std::size_t at = 0; at < series.tests.size(); ++at) {
    const test_trend& test = series.tests[at];
    // A change that a busy host can explain is still a change.
    const bool may_have_changed =
        test.status == results::trend_status::unclear && !test.findings.empty();
    if (is_short && !has_changed(test) && !may_have_changed) continue;
    add_test(made, series, test, at < charts.size() ? charts[at] : "");
  }
  made.drop_empty_columns();
  return made;
}

table runs_table(const trend& series, bool is_short) {
  table made{{{"Run", content::number},
              {"Started"},
              {"File", content::prose},
              {"Result"},
              {"Tests that changed", content::prose},
              {"Changed on the hosts", content::prose}}};
  std::map<std::size_t, std::vector<std::string>> changed = changed_by_run(series);
  for (std::size_t run = 0; run < series.runs.size(); ++run) {
    const results::saved_result& result = *series.runs[run];
    const std::string hosts = run == 0 ? "" : differences_text(series.hosts.between(run - 1, run));
    if (is_short && hosts.empty() && !changed.contains(run)) continue;
    made.rows.push_back({{std::to_string(run + 1)},
                         {readable_time(result.started)},
                         {result.source},
                         verdict_on(result),
                         {some_of(changed[run])},
                         {hosts}});
  }
  made.drop_empty_columns();
  return made;
}

csv_columns columns_of(const trends& found) {
  std::unordered_map<const results::saved_test*, std::pair<const test_trend*, std::size_t>> places;
  for (const trend& series : found.series) {
    for (const test_trend& test : series.tests) {
      for (std::size_t run = 0; run < series.runs.size(); ++run)
        places[test.by_run[run]] = {&test, run};
    }
  }
  const auto fields = [known = std::move(places)](const file_test& one, const size_rounds* size) {
    const std::string started = csv_field(one.file->saved->started);
    const auto place = known.find(one.test);
    if (place == known.end()) return started + ",,,";
    const auto [test, run] = place->second;
    return fmt::format("{},{},{},{}", started, run + 1, lower_case_name(test->status),
                       changes_at(*test, run, size));
  };
  return {"started,run,trend,change", fields};
}

}  // namespace verbench::tools::report
