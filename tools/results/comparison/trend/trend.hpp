#pragma once
// Follows each test through three or more results, and finds the runs in which it changed. The
// types point into the results. docs/trends.md gives the rules.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "results/comparison/compare.hpp"
#include "results/comparison/trend/series.hpp"
#include "results/stats/shifts.hpp"

namespace verbench::tools::results {

/// How a test ended in one run.
enum class test_state : std::uint8_t {
  not_run,  ///< The run was of other tests, or was cut short.
  absent,   ///< The test's suite ran to its end without it.
  pass,
  no_figure,  ///< It passed, but a size has no figure.
  skip,
  known_failure,
  fail,
};

struct trend_row {
  std::uint64_t size_bytes = 0;
  row_history history;
  row_shifts found{};
  std::string part{};  ///< Of a mix, as in `mix_row`.
};

/// A shift, and the index of its row in the test.
struct shifted_row {
  std::size_t row = 0;
  shift moved;
};

/// A change of a test's outcome or settings, or of the figures that moved together.
struct finding {
  enum class subject : std::uint8_t { outcome, settings, figures };

  subject about = subject::outcome;
  shift_kind kind = shift_kind::step;
  change_verdict verdict = change_verdict::same;  ///< `same` if it is neither better nor worse.
  // As in `level_change`, but these are runs.
  std::size_t run = 0;
  std::size_t first = run;
  std::size_t last = run;
  std::size_t previous = 0;         ///< The test's last run before `first`.
  std::vector<shifted_row> rows{};  ///< The first stands for the finding: it moved most.
  bool is_unconfirmed = false;      ///< A step of the figures, with no later run to confirm it.
  differences hosts{};              ///< What else differs between `previous` and `last`.
  differences options{};
};

/// A test has the first of these that applies to its outcome or to any of its rows.
enum class trend_status : std::uint8_t {
  worse,
  worse_in_latest,
  failing,
  better,
  recovered,
  changed,
  one_off,
  unclear,
  known_issue,
  too_few_runs,
  steady,
  skipped,
};

struct test_trend {
  std::string name;
  std::vector<const saved_test*> by_run;  ///< Null where the run lacks the test.
  std::vector<test_state> states{};       ///< For each run.
  std::vector<trend_row> rows{};
  std::vector<finding> findings{};  ///< By rising run.
  trend_status status = trend_status::steady;
};

struct trend {
  result_list runs;  ///< Oldest first.
  host_history hosts{runs};
  std::vector<test_trend> tests{};  ///< By status, and then in the order in which they first ran.
};

struct trends {
  std::vector<trend> series;
  result_list left_out;    ///< Results of a link on which no test ran three times.
  result_list superseded;  ///< Runs of which every test has a later run.
};

/// No result may be a fabric. Throws a usage `error` if a chosen figure is in no trend.
trends find_trends(const result_list& results, const criteria& chosen, bool ignore_hosts);

// findings.cpp: the steps of `find_trends` that turn states and shifts into findings.

/// The test's states and shifts must be set. Leaves `previous`, `hosts` and `options` unset.
std::vector<finding> findings_in(const test_trend& test, const criteria& chosen);
trend_status status_of(const test_trend& test, const criteria& chosen);

}  // namespace verbench::tools::results
