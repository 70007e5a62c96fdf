// A fabric result as HTML, Markdown and CSV.

#include "report/formats.hpp"

#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/fabric/sections.hpp"
#include "report/numbers.hpp"
#include "report/page.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::size_t max_pairs_on_page = 20;
constexpr std::size_t max_pairs_in_markdown = 1000;

std::vector<std::string> fabric_caveats(const saved_fabric& fabric) {
  std::vector<std::string> caveats;
  if (fabric.status == results::run_status::unfinished)
    caveats.emplace_back(
        "Unfinished: only the pairs that had run are here, and no outlier was named.");
  if (fabric.has_software_device())
    caveats.emplace_back("Software device: these figures describe a CPU, not a NIC.");
  return caveats;
}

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

std::string fabric_html_report(const results::saved_result& saved) {
  const saved_fabric& fabric = *saved.fabric;
  const pair_distribution figures(fabric);
  const heat_scale rating(fabric);
  const rank_environments environments = environments_of(fabric);
  return html_page(
      {fabric_title, judge(saved, figures), fabric_caveats(fabric)},
      as_html(run_table(saved)) + paragraph(settings_of(fabric.options)),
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
  std::string text = markdown_header({fabric_title, judge(saved, figures), fabric_caveats(fabric)});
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
      "again,error\n",
      results::info_of(fabric.which).key);
  for (const saved_pair& pair : fabric.pairs) {
    const auto add_line = [&](const auto& repeat, const auto& value) {
      fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{},{}\n", ranks[pair.from],
                     ranks[pair.to], fabric.symmetric, pair.probe, repeat, value,
                     pair.again ? fmt::to_string(*pair.again) : "", csv_field(pair.errors()));
    };
    if (pair.values.empty()) add_line("", "");
    for (std::size_t at = 0; at < pair.values.size(); ++at) add_line(at + 1, pair.values[at]);
  }
  return text;
}

}  // namespace verbench::tools::report
