#pragma once
// The parts of a report that show trends. formats.cpp arranges them.

#include <cstddef>
#include <string>
#include <vector>

#include "report/sections.hpp"
#include "results/comparison/trend/trend.hpp"

namespace verbench::tools::report {

using results::finding;
using results::test_state;
using results::test_trend;
using results::trend;
using results::trend_row;
using results::trend_status;
using results::trends;

inline bool has_changed(const test_trend& test) { return test.status <= trend_status::one_off; }

// words.cpp: runs, states and findings as text.

cell badge_of(trend_status status);
cell badge_of(test_state state);

/// Such as "2026-01-31", with the time if two runs share a day. The file's name if it has no date.
std::string date_of(const trend& series, std::size_t run);
/// Such as "run 31, 2026-08-03". Runs are numbered from 1.
std::string run_name(const trend& series, std::size_t run);

/// Such as "Gb/s".
std::string unit_of(figure which);
/// Such as "at 64 KiB", or "for read:64 at 50%" in a mix.
std::string place_of(const trend_row& row);
/// The row that stands for a test: the one that changed most, or else the usual headline.
/// Null if the test has no figures.
const trend_row* leading_row(const test_trend& test);

std::string when_text(const trend& series, const finding& found);
std::string change_text(const test_trend& test, const finding& found);
/// Such as "kernel 6.1 → 6.2 at both ends".
std::string differences_text(const results::differences& found);

/// The findings to show, by rising run. If they are many, lasting changes and later ones win.
std::vector<const finding*> main_findings(const test_trend& test);

// tables.cpp

banner verdict_on(const trends& found);
/// What a reader must know about the order of the runs, and about files that have no trend.
std::vector<std::string> caveats_on(const trends& found);

/// Such as "node1 mlx5_0 ↔ node2 mlx5_0: 52 runs, from 2026-01-05 to 2026-12-28".
std::string title_of(const trend& series);
/// Changed tests first. The short form leaves out the others. `charts` has the HTML id of each
/// test's chart, or is shorter.
table tests_table(const trend& series, const std::vector<std::string>& charts, bool is_short);
/// The short form has only the runs in which a test or a host changed.
table runs_table(const trend& series, bool is_short);

csv_columns columns_of(const trends& found);

// plots.cpp: HTML

/// A small drawing of the test's outcome in each run, under its leading row's figure.
std::string history_drawing(const trend& series, const test_trend& test);
/// The leading row against the date. Empty if the test has no figures.
std::string trend_chart(const trend& runs, const test_trend& test);

}  // namespace verbench::tools::report
