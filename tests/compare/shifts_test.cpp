// Steps, drifts and one-offs in series whose answer is known. With COMPARE_TRIALS set, each rate
// comes from that many series and is printed, as for docs/trends.md.

#include "results/stats/shifts.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compare/made_up_noise.hpp"

using namespace verbench::tools::results;

namespace {

row_history history_of(const std::vector<double>& values, figure which = figure::gbps) {
  row_history made{which, {}};
  for (const double each : values) made.values.push_back({made.values.size(), {each}});
  return made;
}

/// Such as "worse step 3, better step 5".
std::string story_of(const row_shifts& found) {
  std::vector<std::string> parts;
  for (const shift& each : found.shifts) {
    std::string verdict = each.found.verdict == change_verdict::worse ? "worse" : "better";
    if (each.found.verdict == change_verdict::unclear) verdict = "unclear";
    if (each.kind == shift_kind::drift) {
      parts.push_back(verdict + " drift");
    } else {
      const char* kind = each.kind == shift_kind::step ? "step" : "one-off";
      parts.push_back(fmt::format("{} {} {}", verdict, kind, each.run));
    }
  }
  return found.is_noisy ? "noisy" : fmt::format("{}", fmt::join(parts, ", "));
}

row_shifts shifts_of(const row_history& row, std::optional<double> tolerance_percent = {}) {
  return find_shifts({&row, 1}, tolerance_percent).front();
}

std::string story_of(const std::vector<double>& values, figure which = figure::gbps) {
  return story_of(shifts_of(history_of(values, which)));
}

struct made_up_series {
  std::size_t rows = 1;
  std::size_t runs = 52;
  /// The first row's true level. The others stay at 1.
  std::function<double(std::size_t run)> level = [](std::size_t) { return 1.0; };
  std::function<double(made_up::noise_source&)> noise = [](made_up::noise_source& source) {
    return 0.02 * source.normal();
  };
};

using judged_rows = std::vector<row_shifts>;

double rate_of(const std::string& label, const made_up_series& series, std::size_t trials,
               const std::function<bool(const judged_rows&)>& happens) {
  trials = made_up::trials_asked_for().value_or(trials);
  made_up::noise_source source;
  double count = 0;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    std::vector<row_history> rows;
    for (std::size_t row = 0; row < series.rows; ++row) {
      std::vector<double> values(series.runs);
      for (std::size_t run = 0; run < series.runs; ++run)
        values[run] = (row == 0 ? series.level(run) : 1) * std::exp(series.noise(source));
      rows.push_back(history_of(values));
    }
    if (happens(find_shifts(rows, {}))) ++count;
  }
  const double rate = count / static_cast<double>(trials);
  if (made_up::trials_asked_for())
    fmt::print("# {}, {} rows, {} runs: {:.1f}%\n", label, series.rows, series.runs, rate * 100);
  return rate;
}

bool has_any_shift(const judged_rows& rows) {
  return std::ranges::any_of(rows, [](const row_shifts& row) { return !row.shifts.empty(); });
}

/// How often the first row gets exactly this story.
double rate_of_story(const std::string& label, const made_up_series& series,
                     const std::string& story) {
  return rate_of(label, series, 20,
                 [&](const judged_rows& rows) { return story_of(rows.front()) == story; });
}

}  // namespace

TEST_CASE("a step is placed at its run, and is better or worse by its figure") {
  CHECK(story_of({100, 101, 99, 100, 80, 81, 79, 80}) == "worse step 4");
  CHECK(story_of({100, 101, 99, 100, 80, 81, 79, 80}, figure::median_us) == "better step 4");
  CHECK(story_of({100, 101, 80}) == "worse step 2");
  CHECK(story_of({100, 80, 81}) == "worse step 1");
  CHECK(story_of({100, 100, 100, 100, 90, 90, 90}) == "worse step 4");
  CHECK(story_of({100, 101, 80, 81, 60, 60.5}) == "worse step 2, worse step 4");
  CHECK(story_of({100, 101, 99, 80, 81, 100, 99, 101}) == "worse step 3, better step 5");

  const change found = shifts_of(history_of({50, 50, 50, 40, 40, 40})).shifts.at(0).found;
  CHECK(found.older == doctest::Approx(50));
  CHECK(found.newer == doctest::Approx(40));
  CHECK(found.ratio == doctest::Approx(0.8));
}

TEST_CASE("a one-off is not two steps, and a drift is not a staircase") {
  CHECK(story_of({100, 60, 101}) == "worse one-off 1");
  CHECK(story_of({100, 101, 60, 99, 100, 101, 80, 81, 80, 79}) == "worse one-off 2, worse step 6");
  CHECK(story_of({100, 95.2, 89.9, 85, 80.1}) == "worse drift");

  std::vector<double> late(40, 100);
  for (std::size_t run = 20; run < 30; ++run) late[run] = late[run - 1] * 0.98;
  std::fill(late.begin() + 30, late.end(), late[29]);
  const row_shifts found = shifts_of(history_of(late));
  REQUIRE(story_of(found) == "worse drift");
  CHECK(found.shifts[0].first == 20);
  CHECK(found.shifts[0].last == 29);
  CHECK(found.shifts[0].found.ratio == doctest::Approx(std::pow(0.98, 10)));
}

TEST_CASE("a series that is steady, too short or too noisy has no shift") {
  CHECK(story_of({100, 100, 100}).empty());
  CHECK(story_of({100, 101, 99.5, 100.5, 99}).empty());
  CHECK(story_of({100, 50}).empty());
  CHECK(story_of({100, 70, 120, 85, 60, 110}) == "noisy");
}

TEST_CASE("a shift must pass the tolerance, which is wider for a few single rounds") {
  const row_history small = history_of({100, 100, 100, 95, 95, 95});
  CHECK(story_of(shifts_of(small)) == "worse step 3");
  CHECK(story_of(shifts_of(small, 6)).empty());
  CHECK(story_of({100, 100, 100, 98, 98, 98}).empty());
  CHECK(story_of({100, 100, 95}).empty());
  CHECK(story_of(shifts_of(history_of({100, 100, 95}), 3)) == "worse step 2");
}

TEST_CASE("rounds that differ, or a busy host, keep a shift from counting") {
  row_history rounds{figure::gbps, {{0, {100, 100.1}}, {1, {100, 100.1}}, {2, {95, 95.1}}}};
  CHECK(story_of(shifts_of(rounds)) == "worse step 2");
  rounds.values = {{0, {80, 125}}, {1, {80, 125}}, {2, {64, 100}}};
  CHECK(story_of(shifts_of(rounds)) == "noisy");

  row_history busy = history_of({100, 100, 100, 80});
  busy.values[3].disturbance = 0.01;
  CHECK(story_of(shifts_of(busy)) == "worse step 3");
  busy.values[3].disturbance = 0.2;
  CHECK(story_of(shifts_of(busy)) == "unclear step 3");
}

TEST_CASE("a shift has the number of its run, even after gaps, and a count may be 0") {
  const row_history gaps{figure::gbps, {{2, {9}}, {3, {9}}, {7, {5}}, {9, {5}}}};
  CHECK(story_of(shifts_of(gaps)) == "worse step 7");
  CHECK(story_of({0, 0, 0, 0}, figure::lost).empty());
  const row_shifts lost = shifts_of(history_of({0, 0, 0, 500, 510}, figure::lost));
  REQUIRE(story_of(lost) == "worse step 3");
  CHECK(lost.shifts[0].found.older == 0);
}

TEST_CASE("pure noise is seldom called a change") {
  const auto loud = [](made_up::noise_source& source) { return 0.1 * source.normal(); };
  const auto two_levels = [](made_up::noise_source& source) {
    return (0.01 * source.normal()) + (source.uniform() < 0.5 ? 0.3 : 0);
  };
  for (const std::size_t runs : {3U, 6U, 12U, 52U}) {
    CAPTURE(runs);
    const std::size_t trials = 240 / runs;
    CHECK(rate_of("2% noise", {1, runs}, 2 * trials, has_any_shift) <= 0.13);
    CHECK(rate_of("2% noise", {23, runs}, trials / 2, has_any_shift) <= 0.1);
    CHECK(rate_of("10% noise", {.rows = 23, .runs = runs, .noise = loud}, trials / 2,
                  has_any_shift) <= 0.1);
    if (!made_up::trials_asked_for()) continue;
    CHECK(rate_of("2% noise", {300, runs}, 0, has_any_shift) <= 0.1);
    // A few runs cannot show that a single row is this noisy, or that noise has two levels.
    CHECK(rate_of("10% noise", {.runs = runs, .noise = loud}, 0, has_any_shift) <= 0.5);
    CHECK(rate_of("two levels", {.rows = 23, .runs = runs, .noise = two_levels}, 0,
                  has_any_shift) <= 0.5);
  }
  CHECK(rate_of("two levels", {.noise = two_levels}, 10, has_any_shift) <= 0.1);
}

TEST_CASE("a drop of 15% in one quiet row of a suite shows in the third run") {
  const made_up_series series{23, 3, [](std::size_t run) { return run < 2 ? 1 : 0.85; },
                              [](made_up::noise_source& source) { return 0.01 * source.normal(); }};
  CHECK(rate_of_story("a step in the third run", series, "worse step 2") >= 0.85);
}

TEST_CASE("changes in a noisy year are told for what they are") {
  const auto step = [](std::size_t run) { return run < 30 ? 1 : 0.9; };
  const auto dip = [](std::size_t run) { return run == 30 ? 0.8 : 1; };
  const auto drift = [](std::size_t run) { return 1 - (0.003 * static_cast<double>(run)); };
  const auto month = [](std::size_t run) { return run >= 20 && run < 24 ? 0.8 : 1; };
  const auto latest = [](std::size_t run) { return run == 51 ? 0.8 : 1; };
  CHECK(rate_of_story("a step", {.level = step}, "worse step 30") >= 0.85);
  CHECK(rate_of_story("a dip", {.level = dip}, "worse one-off 30") >= 0.85);
  CHECK(rate_of_story("a drift", {.level = drift}, "worse drift") >= 0.85);
  CHECK(rate_of_story("a month", {.level = month}, "worse step 20, better step 24") >= 0.85);
  CHECK(rate_of_story("the latest", {.level = latest}, "worse step 51") >= 0.85);
}

TEST_CASE("the run of a faint step is given as a range that holds it") {
  const auto faint = [](std::size_t run) { return run < 30 ? 1 : 0.95; };
  const auto holds_it = [](const judged_rows& rows) {
    return std::ranges::any_of(
        rows.front().shifts, [](const shift& each) { return each.first <= 30 && each.last >= 30; });
  };
  CHECK(rate_of("a faint step in its range", {.level = faint}, 20, holds_it) >= 0.85);
}
