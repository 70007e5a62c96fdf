#pragma once
// The parts of a report on benchmarks and suites. formats.cpp arranges them.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/chart.hpp"
#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

// verdicts.cpp: what passed and what failed.

/// The verdict of a comparison or of a trend.
struct banner {
  cell word;
  std::string text;
  std::vector<std::string> reasons{};
};

/// The verdict at the top of a report.
struct page_header {
  std::string_view title;
  cell word;                ///< PASS, FAIL, INCOMPLETE, or SKIP if no benchmark could run.
  std::string counts_text;  ///< Such as "18 tests: 16 passed, 2 skipped".
  std::vector<std::string> reasons{};  ///< For a failure, a sentence each.
  std::vector<std::string> caveats{};  ///< Warnings about the figures, a sentence each.
  std::vector<banner> banners{};       ///< They go above the verdict.
};

/// Follows the rules of `verbench suite`: a known issue is not a failure, and running nothing is.
page_header header_of(const grouped_results& all);

/// The verdict that a report of this result alone would have.
cell verdict_on(const results::saved_result& saved);

/// Such as "node1 mlx5_0 ↔ node2 mlx5_0".
std::string link_of(const results::saved_result& saved);
std::string readable_time(std::string stamp);

/// The HTML id of a test that has figures.
std::string anchor_of(const test_group& test);

table files_table(const grouped_results& all);
table results_table(const grouped_results& all);

// tables.cpp: the hosts, the settings and the figures.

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

/// A row for each size and file. Columns for figures that the test lacks are left out.
table figure_table(const grouped_results& all, const test_group& test);

/// A sentence on how the table combines rounds. Empty if no test was repeated.
std::string_view note_on_rounds(const grouped_results& all);

// plots.cpp: the charts as HTML, which is empty if nothing can be drawn.

/// Different tests side by side, if they are few enough to tell apart.
std::string overview_charts(const grouped_results& all);

/// One test, with its files overlaid.
std::string charts_of(const grouped_results& all, const test_group& test);

// curves.cpp: measurements as the points of a chart. Missing figures give no points.

/// A figure against the message size. `factor` converts the figure to `unit`.
std::vector<point> size_curve(const file_test& one, figure which, double factor,
                              std::string_view unit);

/// Latency against percentile (`scale::of_tail`), from the merged histograms of all rounds. Without
/// a histogram, uses the median, p99 and p99.9.
std::vector<point> tail_curve(const size_rounds& one);

/// Whether the run was long enough to record more than one interval.
bool has_timeline(const size_rounds& one);

/// Gb/s against seconds, with the rounds one after another. If there are too many intervals to
/// draw, neighbours are averaged and their range is kept, so that a short drop still shows.
std::vector<point> time_curve(const size_rounds& one);

// csv.cpp

/// Further columns at the end of each line of the CSV form.
struct csv_columns {
  std::string_view keys;
  /// `size` is null for a test with no measurements.
  std::function<std::string(const file_test& one, const size_rounds* size)> fields;
};

// page.cpp: the header, sections and paragraphs of any report, in HTML and in Markdown.

struct section {
  std::string_view anchor;
  std::string_view title;
  std::string html;  ///< If empty, the section is left out.
};

std::string html_page(const page_header& top, std::string_view summary_html,
                      const std::vector<section>& sections);
std::string markdown_header(const page_header& top);

// Each of these returns an empty string for empty input.
std::string paragraph(std::string_view text);
std::string paragraphs(const std::vector<std::string>& sentences);
std::string chart_grid(const std::string& charts);
std::string markdown_paragraph(std::string_view text);
std::string titled_table(std::string_view title, const table& shown);

}  // namespace verbench::tools::report
