// Arranges the parts of each report as HTML, Markdown and CSV.

#include "report/formats.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

std::string chart_grid(const std::string& charts) {
  return charts.empty() ? "" : fmt::format("<div class=\"charts\">\n{}</div>\n", charts);
}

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

std::string figures_section(const grouped_results& all, const std::vector<bool>& charted) {
  std::string html = paragraph(note_on_rounds(all));
  for (const test_group& test : all.groups) {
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

constexpr std::string_view test_keys =
    "file,finished,host,device,peer_host,peer_device,software,"
    "test,result,status,reason,known_issue,line_rate_gbps";
constexpr std::string_view round_keys = "size_bytes,round,iterations";

std::string number_field(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "";
}

std::string test_fields(const file_test& one) {
  const results::saved_result& saved = *one.file->saved;
  const results::saved_test& test = *one.test;
  const auto fact = [](const results::facts& end, std::string_view key) {
    return csv_field(results::value_of(end, key));
  };
  // In a saved log, each test has its own host and device.
  const bool is_text = saved.kind == results::origin::log;
  const results::facts& local = is_text ? test.local : saved.local;
  const bool software = is_text ? is_software(local) : one.file->software;
  return fmt::format(
      "{},{},{},{},{},{},{},{},{},{},{},{},{}", csv_field(saved.source), saved.finished,
      fact(local, "host"), fact(local, "device"), fact(saved.peer, "host"),
      fact(saved.peer, "device"), software ? "true" : fact(local, "software"), csv_field(test.name),
      name_of(test.outcome), test.status, csv_field(test.reason), csv_field(test.known_issue),
      test.line_rate_gbps > 0 ? number_field(test.line_rate_gbps) : "");
}

std::string lines_of(const file_test& one) {
  const std::string start = test_fields(one);
  const results::test_memory& memory = one.test->memory;
  const std::string end =
      fmt::format(",{},{}\n", csv_field(memory.source.kind), csv_field(memory.target.kind));
  if (one.sizes.empty())
    return fmt::format("{},,,{}{}", start, std::string(results::figure_count, ','), end);
  std::string text;
  for (const size_rounds& size : one.sizes) {
    std::size_t number = 0;
    for (const results::measurement* each : size.rounds) {
      text += fmt::format("{},{},{},", start, size.size_bytes, ++number);
      if (const auto iterations = iterations_of(*each)) text += fmt::to_string(*iterations);
      for (const std::optional<double>& value : each->figures)
        text.append(1, ',').append(number_field(value));
      text += end;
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

std::string html_report(const grouped_results& all) {
  const std::vector<bool> charted = choose_charted(all);
  return html_page(header_of(all), as_html(files_table(all)),
                   {{"overview", "Overview", chart_grid(overview_charts(all))},
                    {"results", "Results", as_html(results_table(all))},
                    {"charts", "Charts", charts_section(all, charted)},
                    {"environment", "Environment", environment_section(all)},
                    {"figures", "Figures", figures_section(all, charted)}});
}

/// The verdict and the tables, without charts.
std::string markdown_report(const grouped_results& all) {
  std::string text = markdown_header(header_of(all));
  text += titled_table("Files", files_table(all));
  text += titled_table("Results", results_table(all));
  text += titled_table("Environment", environment_table(all));

  std::string figures = markdown_paragraph(note_on_rounds(all));
  for (const test_group& test : all.groups) {
    if (!test.has_figures()) continue;
    figures += fmt::format("\n### {}\n", markdown_text(test.name));
    for (const std::string& sentence : settings_of(test)) figures += markdown_paragraph(sentence);
    figures += fmt::format("\n{}", as_markdown(figure_table(all, test)));
  }
  if (!figures.empty()) text += "\n## Figures\n" + figures;
  return text;
}

/// A line for each round of each size, with nothing rounded or aggregated.
std::string csv_report(const grouped_results& all) {
  std::string text = fmt::format("{},{}", test_keys, round_keys);
  for (const results::figure_info& each : results::all_figures)
    text.append(1, ',').append(each.key);
  text += ",source_memory,target_memory\n";
  for (const test_group& test : all.groups) {
    for (const file_test& one : test.entries) text += lines_of(one);
  }
  return text;
}

std::string fabric_html_report(const results::saved_result& saved) {
  const saved_fabric& fabric = *saved.fabric;
  const pair_distribution figures(fabric);
  const heat_scale rating(fabric);
  const rank_environments environments = environments_of(fabric);
  return html_page(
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
            as_html(environments.shared)}});
}

std::string fabric_markdown_report(const results::saved_result& saved) {
  const saved_fabric& fabric = *saved.fabric;
  const pair_distribution figures(fabric);
  const rank_environments environments = environments_of(fabric);
  std::string text = markdown_header(header_of(saved, figures));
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
