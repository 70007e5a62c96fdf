#pragma once
// The parts of a report on benchmarks and suites. html.cpp and markdown.cpp arrange them.

#include <string>
#include <string_view>
#include <vector>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

// verdicts.cpp: what passed and what failed.

struct report_verdict {
  cell word;                ///< PASS, FAIL, INCOMPLETE, or SKIP if no benchmark could run.
  std::string counts_text;  ///< Such as "18 tests: 16 passed, 2 skipped".
  std::vector<std::string> reasons{};  ///< For a failure, a sentence each.
};

/// Follows the rules of `verbench suite`: a known issue is not a failure, and running nothing is.
report_verdict judge(const grouped_results& all);

/// Warnings about the figures, one sentence each.
std::vector<std::string> caveats(const grouped_results& all);

std::string readable_time(std::string stamp);

/// The HTML id of a test that has figures.
std::string anchor_of(const test_group& test);

table files_table(const grouped_results& all);
table results_table(const grouped_results& all);

// environment.cpp: the hosts and the settings.

// How a table shows a key and a value.
std::string title_of(std::string_view key);
std::string yes_or_no(std::string_view value);

/// A column for each end. A value is marked if it differs from the first file's at the same end,
/// or, with one file, from the other end's.
table environment_table(const grouped_results& all);

/// A sentence that lists the main settings. Empty if there are none.
std::string settings_of(const results::facts& options);

/// One sentence for the main settings that all files share, and one for every setting that differs.
std::vector<std::string> settings_of(const test_group& test);

// figure_table.cpp: the figures of one test.

/// A row for each size and file. Columns for figures that the test lacks are left out.
table figure_table(const grouped_results& all, const test_group& test);

/// A sentence on how the table combines rounds. Empty if no test was repeated.
std::string_view note_on_rounds(const grouped_results& all);

// plots.cpp: the charts as HTML, which is empty if nothing can be drawn.

/// Different tests side by side, if they are few enough to tell apart.
std::string overview_charts(const grouped_results& all);

/// One test, with its files overlaid.
std::string charts_of(const grouped_results& all, const test_group& test);

}  // namespace verbench::tools::report
