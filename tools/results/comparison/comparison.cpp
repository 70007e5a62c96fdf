#include "results/comparison/comparison.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/comparison/format.hpp"
#include "results/comparison/mix.hpp"
#include "results/comparison/rounds.hpp"

namespace verbench::tools::results {
namespace {

using key_function = std::string (*)(const saved_test&);

constexpr std::array<key_function, 6> key_functions{
    [](const saved_test& test) { return test.name; },
    [](const saved_test& test) {
      if (test.local.empty()) return std::string();
      return fmt::format("{} {} {}", test.memory.labelled(test.variant),
                         value_of(test.local, "host"), value_of(test.local, "device"));
    },
    [](const saved_test& test) { return test.memory.labelled(test.variant); },
    // A log that does not show the peer's memory has another label than the JSON of the same run.
    [](const saved_test& test) { return test.memory.on_gpu() ? test.variant : std::string(); },
    [](const saved_test& test) { return test.variant; },
    [](const saved_test& test) {
      return test.program.empty() ? std::string() : test.program + ' ' + test.connection;
    },
};

/// The only key that a table without a title has.
std::string kind_of_figures(const saved_test& test) {
  if (test.measurements.empty()) return {};
  return test.measurements.back()[figure::gbps] ? "bandwidth" : "latency";
}

std::map<std::string, const saved_test*> by_unique_key(std::span<const saved_test> tests,
                                                       key_function key_of) {
  std::map<std::string, const saved_test*> found;
  std::set<std::string> ambiguous{""};
  for (const saved_test& test : tests) {
    const auto [place, is_first] = found.try_emplace(key_of(test), &test);
    if (!is_first) ambiguous.insert(place->first);
  }
  for (const std::string& key : ambiguous) found.erase(key);
  return found;
}

/// Maps each test of the newer result to the same test in the older result.
using test_matches = std::map<const saved_test*, const saved_test*>;

/// A run without figures may have failed before it had any memory, and must still match.
bool has_same_memory(const saved_test& one, const saved_test& other) {
  return one.measurements.empty() || other.measurements.empty() ||
         one.memory.agrees_with(other.memory);
}

enum class memory_rule : bool { same, any };

/// Adds to `found`. Matches by name, then by variant, then by program and connection type. A key is
/// used only if it is unique in both results.
test_matches match_tests(std::span<const saved_test> older, std::span<const saved_test> newer,
                         memory_rule rule, test_matches found = {}) {
  std::set<const saved_test*> taken;
  for (const auto& [test, match] : found) taken.insert(match);
  const auto match_by = [&](key_function key_of, bool only_untitled) {
    const auto candidates = by_unique_key(older, key_of);
    for (const auto& [key, test] : by_unique_key(newer, key_of)) {
      const auto candidate = candidates.find(key);
      if (candidate == candidates.end() || found.contains(test)) continue;
      if (only_untitled && !test->program.empty() && !candidate->second->program.empty()) continue;
      if (rule == memory_rule::same && !has_same_memory(*test, *candidate->second)) continue;
      if (!has_same_workload(*test, *candidate->second)) continue;
      if (taken.insert(candidate->second).second) found[test] = candidate->second;
    }
  };
  for (const key_function key_of : key_functions) match_by(key_of, false);
  match_by(kind_of_figures, true);
  return found;
}

/// The rounds of one size.
struct size_rounds {
  std::vector<const measurement*> older;
  std::vector<const measurement*> newer;
};

/// The figures in `wanted` that both results have.
std::vector<row_samples> shared_figures(const size_rounds& sides, std::span<const figure> wanted) {
  std::vector<row_samples> shared;
  for (const figure which : wanted) {
    if (std::optional<row_samples> found = samples_of(which, sides.older, sides.newer))
      shared.push_back(std::move(*found));
  }
  return shared;
}

std::vector<row_samples> figures_to_judge(const size_rounds& sides, const criteria& chosen) {
  if (has_chosen_figure(*sides.newer.front(), chosen.figures))
    return shared_figures(sides, chosen.figures);
  std::vector<row_samples> shared = shared_figures(sides, headline_figures);
  if (shared.size() > 1) shared.resize(1);
  return shared;
}

void add_rows_of_size(compared_test& test, const size_rounds& sides, const criteria& chosen) {
  // The measurements of a mix all have one size.
  if (test.older->mix && test.newer->mix) return match_mix_rows(test, chosen);
  for (row_samples& row : figures_to_judge(sides, chosen))
    test.rows.push_back({sides.newer.front()->size_bytes, std::move(row)});
}

/// Adds a row to `test`, not yet judged, for each size and figure that both results have.
void match_rows(compared_test& test, const criteria& chosen) {
  std::map<std::uint64_t, size_rounds> by_size;
  for (const measurement& each : test.older->measurements)
    by_size[each.size_bytes].older.push_back(&each);
  for (const measurement& each : test.newer->measurements)
    by_size[each.size_bytes].newer.push_back(&each);
  for (const auto& [size, sides] : by_size) {
    if (sides.older.empty() || sides.newer.empty()) {
      (sides.newer.empty() ? test.sizes_only_older : test.sizes_only_newer).push_back(size);
      continue;
    }
    constexpr auto has_figure = &measurement::has_figure;
    if (std::ranges::all_of(sides.older, has_figure) &&
        !std::ranges::all_of(sides.newer, has_figure))
      test.sizes_lost_figure.push_back(size);
    // Two rows without messages must not count as unchanged.
    const std::size_t rows_before = test.rows.size();
    if (std::ranges::any_of(sides.older, has_figure) &&
        std::ranges::any_of(sides.newer, has_figure))
      add_rows_of_size(test, sides, chosen);
    if (test.rows.size() == rows_before) test.sizes_without_figure.push_back(size);
  }
}

std::optional<std::string> failure_or_slowdown(const compared_test& test) {
  const auto overloaded = std::ranges::find_if(test.rows, [](const compared_row& row) {
    return row.mix && row.mix->overload && row.found.verdict == change_verdict::worse;
  });
  if (overloaded != test.rows.end())
    return fmt::format("is overloaded now at {:.0f} requests/s", overloaded->mix->newer_per_s);
  if (test.newly_fails()) return "fails now";
  const auto worse = std::ranges::count_if(test.rows, [](const compared_row& row) {
    return row.found.verdict == change_verdict::worse;
  });
  if (worse != 0) return fmt::format("worse in {} of {}", worse, counted(test.rows.size(), "row"));
  if (!test.sizes_lost_figure.empty())
    return fmt::format("no figure now at {} bytes", fmt::join(test.sizes_lost_figure, ", "));
  return std::nullopt;
}

/// A test that an unfinished result lacks is not missing: it may not have started yet.
std::optional<std::string> absence_in(const compared_test& test, const saved_result& newer) {
  // A suite records only finished rows. A benchmark that was stopped is also read as skipped.
  const bool has_ended = newer.finished || newer.kind == origin::suite;
  if (has_ended && test.newly_skipped()) return "is skipped now";
  if (!newer.finished || test.newer->outcome == verdict::skip) return std::nullopt;
  if (!test.sizes_only_older.empty())
    return fmt::format("lacks {} bytes now", fmt::join(test.sizes_only_older, ", "));
  if (!test.parts_only_older.empty())
    return fmt::format("has no figure now for {}",
                       fmt::join(truncated(test.parts_only_older, 3), ", "));
  return std::nullopt;
}

std::vector<regression> regressions_in(const comparison& found) {
  std::vector<regression> all;
  for (const compared_test& test : found.tests) {
    if (test.has_known_failure()) continue;
    if (std::optional<std::string> worse = failure_or_slowdown(test)) {
      all.push_back({test.newer, std::move(*worse)});
    } else if (std::optional<std::string> absence = absence_in(test, *found.newer)) {
      all.push_back({test.newer, std::move(*absence), true});
    }
  }
  for (const saved_test* test : found.only_older) {
    if (found.newer->finished && test->outcome != verdict::skip)
      all.push_back({test, "is absent now", true});
  }
  if (found.chosen.allow_missing)
    std::erase_if(all, [](const regression& each) { return each.is_absence; });
  return all;
}

/// A saved log has far fewer keys than JSON, so a key that only one of them has is not reported.
bool has_one_format(const comparison& found) {
  return (found.older->kind == origin::log) == (found.newer->kind == origin::log);
}

}  // namespace

std::size_t comparison::count(change_verdict wanted) const {
  const auto has_it = [&](const compared_row& row) { return row.found.verdict == wanted; };
  return static_cast<std::size_t>(std::ranges::count_if(rows(), has_it));
}

const regression* comparison::regression_of(const saved_test& test) const {
  const auto found = std::ranges::find(regressions, &test, &regression::test);
  return found == regressions.end() ? nullptr : &*found;
}

differences environment_differences(const comparison& found) {
  differences all = host_differences(*found.older, *found.newer, has_one_format(found));
  shared_differences in_memory;
  for (const compared_test& test : found.tests)
    in_memory.add(memory_differences(*test.older, *test.newer), test.newer->name);
  in_memory.move_to(all);
  return all;
}

differences option_differences(const comparison& found) {
  shared_differences shared;
  for (const compared_test& test : found.tests) {
    const saved_test& older = *test.older;
    const saved_test& newer = *test.newer;
    // A run that never connected has no options.
    if (older.options.empty() || newer.options.empty()) continue;
    shared.add(fact_differences(older.options, newer.options, has_one_format(found)), newer.name);
    if (older.variant != newer.variant)
      shared.add({{"variant", older.variant, newer.variant}}, newer.name);
  }
  differences all;
  shared.move_to(all);
  return all;
}

comparison make_comparison(const saved_result& older, const saved_result& newer,
                           const criteria& chosen) {
  comparison made{&older, &newer, chosen};
  const test_matches alike = match_tests(older.tests, newer.tests, memory_rule::same);
  const test_matches in_any_memory = match_tests(older.tests, newer.tests, memory_rule::any, alike);
  const test_matches& matched = chosen.ignore_memory ? in_any_memory : alike;
  std::set<const saved_test*> still_present;
  for (const saved_test& test : newer.tests) {
    if (const auto match = matched.find(&test); match != matched.end()) {
      still_present.insert(match->second);
      made.tests.push_back({match->second, &test});
      match_rows(made.tests.back(), chosen);
    } else {
      made.only_newer.push_back(&test);
      if (in_any_memory.contains(&test))
        made.other_memory.push_back({in_any_memory.at(&test), &test});
    }
  }
  for (const saved_test& test : older.tests) {
    if (still_present.contains(&test)) continue;
    made.only_older.push_back(&test);
    const auto namesake = std::ranges::find(made.only_newer, test.name, &saved_test::name);
    if (namesake != made.only_newer.end() && !has_same_workload(test, **namesake))
      made.other_mix.push_back({&test, *namesake});
  }

  // On a busy host, even a row that kept its core shared caches and memory.
  const std::optional<double> in_older = disturbance_of(older);
  const std::optional<double> in_newer = disturbance_of(newer);
  auto rows = made.tests | std::views::transform(&compared_test::rows) | std::views::join;
  std::vector<row_samples> samples;
  for (compared_row& row : rows) {
    row.samples.older_disturbance = std::max(row.samples.older_disturbance, in_older);
    row.samples.newer_disturbance = std::max(row.samples.newer_disturbance, in_newer);
    samples.push_back(row.samples);
  }
  const std::vector<change> changes = judge(samples, chosen.tolerance_percent);
  auto next = changes.begin();
  for (compared_row& row : rows) row.found = *next++;
  for (compared_test& test : made.tests) review_mix_rows(test, chosen);
  made.regressions = regressions_in(made);
  return made;
}

}  // namespace verbench::tools::results
