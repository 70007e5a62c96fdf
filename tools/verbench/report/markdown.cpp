// The Markdown report: the verdict and the tables, without charts.

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/formats.hpp"
#include "report/page.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {

std::string markdown_report(const grouped_results& all) {
  std::string text = markdown_header({benchmark_title, judge(all), caveats(all)});
  text += titled_table("Files", files_table(all));
  text += titled_table("Results", results_table(all));
  text += titled_table("Environment", environment_table(all));

  std::string figures = markdown_paragraph(note_on_rounds(all));
  for (const test_group& test : all.groups()) {
    if (!test.has_figures()) continue;
    figures += fmt::format("\n### {}\n", markdown_text(test.name));
    for (const std::string& sentence : settings_of(test)) figures += markdown_paragraph(sentence);
    figures += fmt::format("\n{}", as_markdown(figure_table(all, test)));
  }
  if (!figures.empty()) text += "\n## Figures\n" + figures;
  return text;
}

}  // namespace verbench::tools::report
