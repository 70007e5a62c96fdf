#include "report/page.hpp"

#include <fmt/format.h>

#include <verbench/version.hpp>

#include "common/escape.hpp"
#include "report/style.hpp"

namespace verbench::tools::report {
namespace {

constexpr std::string_view page_template = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<title>{verdict}: {title}</title>
<style>{style}</style>
</head>
<body>
<header><h1>{title}</h1><nav>{links}</nav></header>
{summary}{sections}<footer>Made by verbench {version}.</footer>
</body>
</html>
)";

std::string verdict_as_html(const page_header& top) {
  const report_verdict& found = top.found;
  std::string html = fmt::format("<div class=\"verdict {}\"><b>{}</b> <span>{}</span>\n{}</div>\n",
                                 class_of(found.word.style), found.word.text, found.counts_text,
                                 paragraphs(found.reasons));
  for (const std::string& sentence : top.caveats)
    html += fmt::format("<p class=\"caveat\">{}</p>\n", html_text(sentence));
  return html;
}

}  // namespace

std::string html_page(const page_header& top, std::string_view summary_html,
                      const std::vector<section>& sections) {
  std::string links;
  std::string bodies;
  for (const section& each : sections) {
    if (each.html.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", each.anchor, each.title);
    bodies += fmt::format("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", each.anchor, each.title,
                          each.html);
  }
  return fmt::format(page_template, fmt::arg("verdict", top.found.word.text),
                     fmt::arg("title", top.title), fmt::arg("style", style_sheet),
                     fmt::arg("links", links),
                     fmt::arg("summary", verdict_as_html(top).append(summary_html)),
                     fmt::arg("sections", bodies), fmt::arg("version", verbench::version));
}

std::string markdown_header(const page_header& top) {
  std::string text =
      fmt::format("# {}\n\n**{}** {}\n", top.title, top.found.word.text, top.found.counts_text);
  for (const std::string& sentence : top.found.reasons) text += markdown_paragraph(sentence);
  for (const std::string& sentence : top.caveats) text += markdown_paragraph(sentence);
  return text;
}

std::string paragraph(std::string_view text) {
  return text.empty() ? "" : fmt::format("<p>{}</p>\n", html_text(text));
}

std::string paragraphs(const std::vector<std::string>& sentences) {
  std::string html;
  for (const std::string& sentence : sentences) html += paragraph(sentence);
  return html;
}

std::string markdown_paragraph(std::string_view text) {
  return text.empty() ? "" : fmt::format("\n{}\n", markdown_text(text));
}

std::string titled_table(std::string_view title, const table& shown) {
  return shown.rows.empty() ? "" : fmt::format("\n## {}\n\n{}", title, as_markdown(shown));
}

}  // namespace verbench::tools::report
