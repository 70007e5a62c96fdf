#include "report/soak/formats.hpp"

#include <deque>

#include <fmt/format.h>

#include "report/soak/sections.hpp"

namespace verbench::tools::report {
namespace {

std::vector<section> soak_sections(const soak_log& log, const soak_details& soak,
                                   double elapsed_s) {
  return {{"findings", "Findings", as_html(findings_table(log, soak))},
          {"nics", "NICs", paragraphs(settings_of(soak)) + as_html(nics_table(soak))},
          {"events", "Events", paragraph(note_on_events(soak)) + as_html(events_table(soak))},
          {"timeline", "Timeline", timeline_charts(soak, elapsed_s)},
          {"counters", "Counters", as_html(counters_table(soak))}};
}

std::string soak_title(const shown_soak& soak) {
  return fmt::format("{}, {}, for {} from {}", soak.word.text, soak.link,
                     duration_text(soak.elapsed_s), clock_text(soak.started));
}

}  // namespace

std::string soak_html_report(const soak_log& log) {
  if (const shown_soak& first = log.soaks.front(); log.soaks.size() == 1 && first.details)
    return html_page(header_of(log), "", soak_sections(log, *first.details, first.elapsed_s));
  std::deque<std::string> names;  // A section does not own its anchor and title.
  std::vector<section> sections;
  for (const shown_soak& soak : log.soaks) {
    if (!soak.details) continue;
    std::string html = paragraph(soak_title(soak));
    for (const section& part : soak_sections(log, *soak.details, soak.elapsed_s)) {
      if (!part.html.empty()) html += fmt::format("<h3>{}</h3>\n{}", part.title, part.html);
    }
    sections.push_back({names.emplace_back(anchor_of(soak)),
                        names.emplace_back(fmt::format("Soak {}", soak.number)), std::move(html)});
  }
  return html_page(header_of(log), as_html(soaks_table(log)), sections);
}

std::string soak_markdown_report(const soak_log& log) {
  const bool has_several = log.soaks.size() > 1;
  std::string text = markdown_header(header_of(log));
  if (has_several) text += titled_table("Soaks", soaks_table(log));
  for (const shown_soak& soak : log.soaks) {
    if (!soak.details) continue;
    const auto add = [&](std::string_view title, const table& shown) {
      text += titled_table(
          has_several ? fmt::format("Soak {}: {}", soak.number, title) : std::string(title), shown);
    };
    add("Findings", findings_table(log, *soak.details));
    add("NICs", nics_table(*soak.details));
    for (const std::string& sentence : settings_of(*soak.details))
      text += markdown_paragraph(sentence);
    add("Events", events_table(*soak.details));
    text += markdown_paragraph(note_on_events(*soak.details));
    add("Counters", counters_table(*soak.details));
  }
  return text;
}

}  // namespace verbench::tools::report
