#include "results/text/logged_run.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_reason_length = 500;

/// Runs with the same settings are rounds of one test. perftest adjusts the queue depths and the CQ
/// moderation to the size and the iterations, so these separate runs only at the same size.
std::vector<std::vector<logged_run>> group_by_test(std::vector<logged_run> runs) {
  std::map<std::pair<facts, std::uint64_t>, std::map<facts, std::size_t>> fittings;
  std::map<std::pair<facts, std::size_t>, std::size_t> index_of;
  std::vector<std::vector<logged_run>> tests;
  for (logged_run& run : runs) {
    const saved_test& test = run.test;
    facts fixed = test.local;
    fixed.insert(fixed.end(), run.link.begin(), run.link.end());
    fixed.emplace_back("name", test.name);
    // Each level of ">" quoting is a different mail.
    fixed.emplace_back("quoting", fmt::to_string(std::ranges::count(run.prefix, '>')));
    // Two tables without a title may be different tests.
    if (test.program.empty()) fixed.emplace_back("line", fmt::to_string(run.line));
    facts fitted;
    for (const auto& setting : test.options) {
      const bool is_fitted =
          setting.first.ends_with("_depth") || setting.first == "signal_interval";
      (is_fitted ? fitted : fixed).push_back(setting);
    }
    const std::uint64_t size = test.measurements.empty() ? 0 : test.measurements.front().size_bytes;
    std::map<facts, std::size_t>& seen = fittings[{fixed, size}];
    const std::size_t fitting = seen.try_emplace(fitted, seen.size()).first->second;
    const auto [place, is_new] = index_of.try_emplace({fixed, fitting}, tests.size());
    if (is_new) tests.emplace_back();
    tests[place->second].push_back(std::move(run));
  }
  return tests;
}

/// Why the test failed, or empty. A good round must not hide one that died before or in its table.
std::string failure_among(const std::vector<logged_run>& rounds) {
  std::map<std::uint64_t, std::size_t> most_by_first_size;
  for (const logged_run& round : rounds) {
    if (round.failure != failure_level::none) return round.test.reason;
    if (round.test.measurements.empty()) continue;
    std::size_t& most = most_by_first_size[round.test.measurements.front().size_bytes];
    most = std::max(most, rounds_by_size(round.test).size());
  }
  if (most_by_first_size.empty()) return rounds.front().ended ? "" : "it printed no rows";
  const auto ended_early = [&](const logged_run& round) {
    const std::size_t sizes = rounds_by_size(round.test).size();
    // A complete run of one size next to a sweep is intentional.
    if (sizes == 1 && round.ended) return false;
    return sizes == 0 || sizes < most_by_first_size[round.test.measurements.front().size_bytes];
  };
  return std::ranges::any_of(rounds, ended_early) ? "one of its runs broke off" : "";
}

/// Returns the first round, with the rows of all rounds.
logged_run merge_rounds(std::vector<logged_run> rounds) {
  std::string reason = failure_among(rounds);
  saved_test& test = rounds.front().test;
  for (logged_run& later : std::span(rounds).subspan(1))
    std::ranges::move(later.test.measurements, std::back_inserter(test.measurements));
  if (reason.empty() && !test.measurements.empty() &&
      std::ranges::none_of(test.measurements, &measurement::has_figure)) {
    reason = "all of its rows are zero";
  }
  test.reason = reason;
  if (!reason.empty()) {
    test.outcome = verdict::fail;
    test.status = static_cast<int>(failure::run_failed);
  }
  return std::move(rounds.front());
}

/// Tells tests of one variant apart: adds the host, device, GPU or address to their names as
/// needed.
void name_by_location(const std::vector<logged_run*>& alike) {
  constexpr auto phrases = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"host", " on "}, {"device", " at "}, {"gpu", " GPU "}, {"from", " from "}, {"to", " to "}});
  std::size_t distinct = 1;
  for (const auto& [key, phrase] : phrases) {
    std::vector<std::string> names;
    std::set<std::string_view> values;
    for (const logged_run* run : alike) {
      std::string_view value = value_of(run->test.local, key);
      if (value.empty()) value = value_of(run->link, key);
      names.push_back(fmt::format("{}{}{}", run->test.name, value.empty() ? "" : phrase, value));
      if (!value.empty()) values.insert(value);
    }
    if (values.size() < 2) continue;
    const std::size_t now = std::set(names.begin(), names.end()).size();
    if (std::exchange(distinct, now) == now) continue;
    for (std::size_t i = 0; i < alike.size(); ++i) alike[i]->test.name = std::move(names[i]);
  }
}

/// A run that died before it printed its addresses is assigned the link of a matching good run.
void fill_in_links(std::vector<logged_run>& runs) {
  const auto kind_of = [](const logged_run& run) {
    return std::pair(run.test.name, run.test.local);
  };
  std::map<std::pair<std::string, facts>, facts> links;
  for (const logged_run& run : runs) {
    if (!run.test.measurements.empty()) links.try_emplace(kind_of(run), run.link);
  }
  for (logged_run& run : runs) {
    if (!run.test.measurements.empty() || !value_of(run.link, "to").empty()) continue;
    if (const auto known = links.find(kind_of(run)); known != links.end()) run.link = known->second;
  }
}

/// Each key with the values of all tests, such as "mlx5_0, mlx5_1".
facts local_of_all(const std::vector<saved_test>& tests) {
  facts all;
  std::map<std::string_view, std::set<std::string_view>> values;
  for (const saved_test& test : tests) {
    for (const auto& [key, value] : test.local) {
      if (!values.contains(key)) all.emplace_back(key, "");
      values[key].insert(value);
    }
  }
  for (auto& [key, value] : all) value = fmt::to_string(fmt::join(values[key], ", "));
  return all;
}

constexpr std::size_t max_rows = 4'000'000;
/// Further ranges go to another note, because the HTML report truncates long text.
constexpr std::size_t max_ranges_in_note = 30;
constexpr std::size_t max_quote_length = 100;

/// Each note after the number of its first line.
using sorted_notes = std::set<std::pair<std::size_t, std::string>>;

void add_notes(std::vector<std::size_t> lines, std::string_view text, sorted_notes& notes) {
  std::ranges::sort(lines);
  for (std::size_t at = 0; at < lines.size();) {
    const std::size_t first = lines[at];
    std::vector<std::string> ranges;
    for (; at < lines.size() && ranges.size() < max_ranges_in_note; ++at) {
      const std::size_t from = lines[at];
      while (at + 1 < lines.size() && lines[at + 1] <= lines[at] + 1) ++at;
      ranges.push_back(from == lines[at] ? fmt::to_string(from)
                                         : fmt::format("{}-{}", from, lines[at]));
    }
    notes.emplace(first, fmt::format("line{} {}: {}", lines[at - 1] == first ? "" : "s",
                                     fmt::join(ranges, ", "), text));
  }
}

}  // namespace

void logged_run::note_failure(const failure_report& report) {
  // A run that the user stopped is unfinished. It does not show that the link is bad.
  if (report.text.ends_with("interrupted")) {
    ended = false;
    return;
  }
  if (report.level <= failure) return;
  failure = report.level;
  test.reason = report.text.substr(0, max_reason_length);
}

void logged_run::note_progress() {
  if (failure == failure_level::possible) failure = failure_level::none;
}

void set_fact(facts& known, std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(known, key, &facts::value_type::first);
  if (found == known.end()) {
    known.emplace_back(key, value);
  } else {
    found->second = value;
  }
}

void throw_interleaved(std::size_t one_start, std::size_t other_start) {
  throw_usage(
      fmt::format("the runs that begin at lines {} and {} are interleaved, so a row could be of "
                  "either",
                  one_start, other_start),
      "save each to a file of its own, or give each its own prefix, as sed 's/^/mlx5_0: /' does");
}

void gather_tests(std::vector<logged_run> runs, saved_result& into) {
  std::ranges::sort(runs, {}, &logged_run::line);
  // A run without rows that other runs follow has failed. It does not make the log unfinished.
  into.finished = runs.back().ended && std::ranges::all_of(runs, [](const logged_run& run) {
                    return run.ended || run.test.measurements.empty();
                  });

  for (logged_run& run : runs) {
    mark_shared_connection(run.test.measurements);
    if (const std::string host = host_in(run.prefix); !host.empty())
      run.test.local.emplace(run.test.local.begin(), "host", host);
  }
  fill_in_links(runs);

  std::vector<logged_run> whole;
  for (std::vector<logged_run>& rounds : group_by_test(std::move(runs)))
    whole.push_back(merge_rounds(std::move(rounds)));
  std::map<std::string, std::vector<logged_run*>> by_name;
  for (logged_run& each : whole) by_name[each.test.name].push_back(&each);
  for (const auto& [name, alike] : by_name) name_by_location(alike);

  for (logged_run& each : whole) into.tests.push_back(std::move(each.test));
  make_names_unique(into.tests);
  into.local = local_of_all(into.tests);
}

void row_tracker::saw_row(std::size_t line, std::string_view text) {
  if (rows_.size() == max_rows)
    throw_usage(fmt::format("there are more rows than the limit of {}", max_rows));
  rows_.emplace_hint(rows_.end(), line, text);
}

std::vector<std::string> row_tracker::notes(std::span<const saved_test> tests) const {
  std::multimap<std::size_t, std::string_view> unused = rows_;
  for (const saved_test& test : tests) {
    for (const measurement& used : test.measurements) {
      if (const auto row = unused.find(used.line); row != unused.end()) unused.erase(row);
    }
  }

  std::map<std::string_view, std::vector<std::size_t>> by_reason;
  for (const auto& [line, why] : reasons_) by_reason[why].push_back(line);
  for (const auto& [line, text] : unused) {
    if (!reasons_.contains(line))
      by_reason["figures outside any table that can be read"].push_back(line);
  }

  sorted_notes found;
  for (const auto& [why, lines] : by_reason) {
    std::string text = fmt::format("left out, as {}", why);
    if (const auto row = unused.find(lines.front()); row != unused.end()) {
      text += fmt::format(" ({}'{}')", lines.size() == 1 ? "" : "such as ",
                          plain_text(row->second).substr(0, max_quote_length));
    }
    add_notes(lines, text, found);
  }
  for (const auto& [text, lines] : notes_) add_notes(lines, text, found);

  const auto texts = std::views::values(found);
  return {texts.begin(), texts.end()};
}

}  // namespace verbench::tools::results
