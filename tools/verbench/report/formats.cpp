// Arranges the parts of each report as HTML, Markdown and CSV.

#include "report/formats.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"
#include "report/mix/sections.hpp"
#include "report/numbers.hpp"
#include "report/sections.hpp"
#include "report/trend/sections.hpp"

namespace verbench::tools::report {
namespace {

/// Chooses the tests that get charts. If there are too many, failed tests come first.
std::vector<bool> choose_charted(const grouped_results& all) {
  std::vector<bool> chosen(all.groups.size());
  std::size_t room = max_charted_tests;
  for (const bool failures : {true, false}) {
    for (const test_group& test : all.groups) {
      if (room == 0) return chosen;
      if (test.has_new_failure() != failures || !test.has_figures()) continue;
      chosen[test.index] = true;
      --room;
    }
  }
  return chosen;
}

std::string charts_section(const grouped_results& all, const std::vector<bool>& charted) {
  std::string html;
  std::size_t left_out = 0;
  for (const test_group& test : all.groups) {
    if (charted[test.index]) {
      html += fmt::format(
          "<article id=\"{0}\"><h3>{1} <a "
          "href=\"#{0}-figures\">Figures</a></h3>\n{2}{3}</article>\n",
          anchor_of(test), html_text(test.name), paragraphs(settings_of(test)),
          chart_grid(charts_of(all, test) + mix_charts(all, test)));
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

/// Those that do not apply to the test have no rows.
std::array<table, 3> figure_tables(const grouped_results& all, const test_group& test) {
  return {figure_table(all, test), loads_table(all, test), classes_table(all, test)};
}

std::string figures_section(const grouped_results& all, const std::vector<bool>& charted) {
  std::string html = paragraph(note_on_rounds(all));
  for (const test_group& test : all.groups) {
    if (!test.has_figures()) continue;
    // For a test without charts, the link target and the settings go here.
    const bool has_charts = charted[test.index];
    std::string tables = paragraphs(mix_notes(all, test));
    for (const table& shown : figure_tables(all, test)) tables += as_html(shown);
    html += fmt::format("<article id=\"{}{}\"><h3>{}</h3>\n{}{}</article>\n", anchor_of(test),
                        has_charts ? "-figures" : "", html_text(test.name),
                        has_charts ? "" : paragraphs(settings_of(test)), tables);
  }
  return html;
}

page_header with_judgements(page_header top, const judgements& judged) {
  if (judged.shows_latest_only) top.counts_text = "In the latest run, " + top.counts_text;
  if (judged.baseline) top.banners.push_back(judged.baseline->verdict());
  if (!judged.trends.series.empty()) top.banners.push_back(verdict_on(judged.trends));
  for (const std::vector<std::string>& more : {judged.notes, caveats_on(judged.trends)})
    top.caveats.insert(top.caveats.end(), more.begin(), more.end());
  return top;
}

/// The sections about the comparison and the trends.
std::vector<section> judged_sections(const judgements& judged) {
  std::string tests;
  std::string charts;
  std::string runs;
  std::size_t charted = 0;
  for (const trend& each : judged.trends.series) {
    std::vector<std::string> anchors;
    std::string own_charts;
    for (const test_trend& test : each.tests) {
      if (charted == max_charted_tests || (judged.is_short && !has_changed(test))) break;
      const std::string chart = trend_chart(each, test);
      anchors.push_back(chart.empty() ? "" : fmt::format("trend-{}", ++charted));
      if (!chart.empty())
        own_charts += fmt::format("<div id=\"{}\">{}</div>", anchors.back(), chart);
    }
    const std::string heading = paragraph(title_of(each));
    const auto add = [&](std::string& html, const std::string& part) {
      if (!part.empty()) html += heading + part;
    };
    add(tests, as_html(tests_table(each, anchors, judged.is_short)));
    add(charts, chart_grid(own_charts));
    add(runs, as_html(runs_table(each, judged.is_short)));
  }
  if (charted == max_charted_tests)
    charts += paragraph(fmt::format("Only the first {} tests have charts.", max_charted_tests));
  return {{"comparison", "Comparison", judged.baseline ? judged.baseline->html() : ""},
          {"trend", "Trend", tests},
          {"by-date", "By date", charts},
          {"runs", "Runs", runs}};
}

std::string judged_page(const page_header& top, const std::string& summary_html,
                        const std::vector<section>& about_runs, const judgements& judged) {
  std::vector<section> sections = judged_sections(judged);
  // Beside a trend, a list of the files would push the changes off the first screen.
  const bool has_trend = !judged.trends.series.empty();
  if (!judged.is_short) {
    if (has_trend)
      sections.push_back(
          {"files", judged.shows_latest_only ? "Latest run" : "Files", summary_html});
    sections.insert(sections.end(), about_runs.begin(), about_runs.end());
  }
  return html_page(with_judgements(top, judged), has_trend ? "" : summary_html, sections);
}

/// The header, the comparison and the trends.
std::string judged_markdown(const page_header& top, const judgements& judged) {
  std::string text = markdown_header(with_judgements(top, judged));
  if (judged.baseline) text += judged.baseline->markdown();
  for (const trend& each : judged.trends.series) {
    text += "\n## Trend\n" + markdown_paragraph(title_of(each));
    for (const table& shown :
         {tests_table(each, {}, judged.is_short), runs_table(each, judged.is_short)}) {
      if (!shown.rows.empty()) text += '\n' + as_markdown(shown);
    }
  }
  return text;
}

constexpr std::size_t max_pairs_on_page = 20;
constexpr std::size_t max_pairs_in_markdown = 1000;

std::string note_on_pairs(const pair_distribution& figures, std::size_t most) {
  if (figures.pairs() <= most) return {};
  return fmt::format("The worst {} of {}. The report's CSV form has them all.",
                     compact_number(static_cast<double>(most)), count_of(figures.pairs(), "pair"));
}

std::string note_on_groups(const rank_environments& found) {
  if (found.groups.rows.size() < 2) return {};
  return "Ranks are grouped by identical environment. ≠ marks what differs from the largest group.";
}

/// Escapes each rank's fields once, because a rank appears in thousands of lines.
std::vector<std::string> csv_fields_by_rank(const saved_fabric& fabric) {
  std::vector<std::string> fields;
  fields.reserve(fabric.ranks.size());
  for (const results::saved_rank& rank : fabric.ranks) {
    const auto fact = [&](std::string_view key) {
      return csv_field(results::value_of(rank.about, key));
    };
    fields.push_back(
        fmt::format("{},{},{},{}", fields.size(), fact("host"), fact("device"), fact("port")));
  }
  return fields;
}

}  // namespace

std::string html_report(const grouped_results& all, const judgements& judged) {
  const std::vector<bool> charted = choose_charted(all);
  return judged_page(header_of(all), as_html(files_table(all)),
                     {{"overview", "Overview", chart_grid(overview_charts(all))},
                      {"results", "Results", as_html(results_table(all))},
                      {"charts", "Charts", charts_section(all, charted)},
                      {"environment", "Environment", environment_section(all)},
                      {"figures", "Figures", figures_section(all, charted)}},
                     judged);
}

/// The verdict and the tables, without charts.
std::string markdown_report(const grouped_results& all, const judgements& judged) {
  std::string text = judged_markdown(header_of(all), judged);
  if (judged.is_short) return text;
  text += titled_table(judged.shows_latest_only ? "Latest run" : "Files", files_table(all));
  text += titled_table("Results", results_table(all));
  text += titled_table("Environment", environment_table(all));

  std::string figures = markdown_paragraph(note_on_rounds(all));
  for (const test_group& test : all.groups) {
    if (!test.has_figures()) continue;
    figures += fmt::format("\n### {}\n", markdown_text(test.name));
    for (const std::string& sentence : settings_of(test)) figures += markdown_paragraph(sentence);
    for (const std::string& sentence : mix_notes(all, test))
      figures += markdown_paragraph(sentence);
    for (const table& shown : figure_tables(all, test)) {
      if (!shown.rows.empty()) figures += '\n' + as_markdown(shown);
    }
  }
  if (!figures.empty()) text += "\n## Figures\n" + figures;
  return text;
}

std::string fabric_html_report(const results::saved_result& saved, const judgements& judged) {
  const saved_fabric& fabric = *saved.fabric;
  const pair_distribution figures(fabric);
  const heat_scale rating(fabric);
  const rank_environments environments = environments_of(fabric);
  return judged_page(
      header_of(saved, figures), as_html(run_table(saved)) + paragraph(settings_of(fabric.options)),
      {{"outliers", "Outliers", as_html(outliers_table(fabric))},
       {"absent", "Ranks that took no part", as_html(absent_ranks_table(fabric))},
       {"map", "Heat map", fabric.pairs.empty() ? "" : as_html(map_of(fabric, rating))},
       {"spread", "Spread", as_html(distribution_table(fabric, figures))},
       {"pairs", "Worst pairs",
        paragraph(note_on_pairs(figures, max_pairs_on_page)) +
            as_html(worst_pairs_table(fabric, rating, max_pairs_on_page))},
       {"ranks", "Environment",
        paragraph(note_on_groups(environments)) + as_html(environments.groups) +
            as_html(environments.shared)}},
      judged);
}

std::string fabric_markdown_report(const results::saved_result& saved, const judgements& judged) {
  const saved_fabric& fabric = *saved.fabric;
  const pair_distribution figures(fabric);
  const rank_environments environments = environments_of(fabric);
  std::string text = judged_markdown(header_of(saved, figures), judged);
  if (judged.is_short) return text;
  text += titled_table("Run", run_table(saved)) + markdown_paragraph(settings_of(fabric.options));
  text += titled_table("Outliers", outliers_table(fabric));
  text += titled_table("Ranks that took no part", absent_ranks_table(fabric));
  text += titled_table("Spread", distribution_table(fabric, figures));
  text += titled_table("Ranks by environment", environments.groups);
  text += titled_table("Environment", environments.shared);
  text += titled_table("Pairs, worst first",
                       worst_pairs_table(fabric, heat_scale(fabric), max_pairs_in_markdown));
  return text + markdown_paragraph(note_on_pairs(figures, max_pairs_in_markdown));
}

std::string fabric_csv_report(const results::saved_result& saved) {
  const saved_fabric& fabric = *saved.fabric;
  const std::vector<std::string> ranks = csv_fields_by_rank(fabric);
  std::string text = fmt::format(
      "from,from_host,from_device,from_port,to,to_host,to_device,to_port,symmetric,probe,repeat,{},"
      "again,error,source_memory,target_memory\n",
      results::info_of(fabric.which).key);
  const std::string memory = fmt::format("{},{}", csv_field(fabric.memory.source.kind),
                                         csv_field(fabric.memory.target.kind));
  for (const saved_pair& pair : fabric.pairs) {
    const auto add_line = [&](const auto& repeat, const auto& value) {
      fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{},{},{}\n", ranks[pair.from],
                     ranks[pair.to], fabric.symmetric, pair.probe, repeat, value,
                     pair.again ? fmt::to_string(*pair.again) : "", csv_field(pair.errors()),
                     memory);
    };
    if (pair.values.empty()) add_line("", "");
    for (std::size_t at = 0; at < pair.values.size(); ++at) add_line(at + 1, pair.values[at]);
  }
  return text;
}

}  // namespace verbench::tools::report
