// The HTML report: a verdict, and then each section that is not empty.

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/formats.hpp"
#include "report/numbers.hpp"
#include "report/page.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

std::string chart_grid(const std::string& charts) {
  return charts.empty() ? "" : fmt::format("<div class=\"charts\">\n{}</div>\n", charts);
}

/// Chooses the tests that get charts. If there are too many, failed tests come first.
std::vector<bool> choose_charted(const grouped_results& all) {
  std::vector<bool> chosen(all.groups().size());
  std::size_t room = max_charted_tests;
  for (const bool failures : {true, false}) {
    for (const test_group& test : all.groups()) {
      if (room == 0) return chosen;
      if (test.has_new_failure() != failures || !test.has_figures()) continue;
      chosen[test.index] = true;
      --room;
    }
  }
  return chosen;
}

std::string overview_section(const grouped_results& all) {
  return chart_grid(overview_charts(all));
}

std::string results_section(const grouped_results& all) { return as_html(results_table(all)); }

std::string charts_section(const grouped_results& all) {
  const std::vector<bool> charted = choose_charted(all);
  std::string html;
  std::size_t left_out = 0;
  for (const test_group& test : all.groups()) {
    if (charted[test.index]) {
      html += fmt::format(
          "<article id=\"{0}\"><h3>{1} <a "
          "href=\"#{0}-figures\">Figures</a></h3>\n{2}{3}</article>\n",
          anchor_of(test), html_text(test.name), paragraphs(settings_of(test)),
          chart_grid(charts_of(all, test)));
    } else if (test.has_figures()) {
      ++left_out;
    }
  }
  if (left_out == 0) return html;
  return paragraph(
             fmt::format("Only {} tests have charts, failures first. The tables have {} more.",
                         max_charted_tests, compact_number(static_cast<double>(left_out)))) +
         html;
}

std::string environment_section(const grouped_results& all) {
  const table facts = environment_table(all);
  const auto is_marked = [](const std::vector<cell>& cells) {
    return std::ranges::count(cells, cell_style::differs, &cell::style) > 0;
  };
  if (std::ranges::none_of(facts.rows, is_marked)) return as_html(facts);
  return paragraph(all.has_several_files()
                       ? "≠ marks what differs from the first file at the same end."
                       : "≠ marks what differs between the two ends.") +
         as_html(facts);
}

std::string figures_section(const grouped_results& all) {
  const std::vector<bool> charted = choose_charted(all);
  std::string html = paragraph(note_on_rounds(all));
  for (const test_group& test : all.groups()) {
    if (!test.has_figures()) continue;
    // For a test without charts, the link target and the settings go here.
    const bool has_charts = charted[test.index];
    html += fmt::format("<article id=\"{}{}\"><h3>{}</h3>\n{}{}</article>\n", anchor_of(test),
                        has_charts ? "-figures" : "", html_text(test.name),
                        has_charts ? "" : paragraphs(settings_of(test)),
                        as_html(figure_table(all, test)));
  }
  return html;
}

}  // namespace

std::string html_report(const grouped_results& all) {
  return html_page({benchmark_title, judge(all), caveats(all)}, as_html(files_table(all)),
                   {{"overview", "Overview", overview_section(all)},
                    {"results", "Results", results_section(all)},
                    {"charts", "Charts", charts_section(all)},
                    {"environment", "Environment", environment_section(all)},
                    {"figures", "Figures", figures_section(all)}});
}

}  // namespace verbench::tools::report
