
#include <fmt/format.h>

#include <verbench/version.hpp>

#include "common/escape.hpp"
#include "report/sections.hpp"

namespace verbench::tools::report {
namespace {

/// It has no '<' or '&', so that the page is well-formed XML too.
constexpr std::string_view style_sheet = R"css(
:root { --ink: #1b2430; --soft: #586474; --rule: #dfe4ea; --wash: #f5f7fa; color-scheme: light; }
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { max-width: 1160px; margin: 0 auto; padding: 28px 32px; background: #fff; color: var(--ink);
  font: 14px/1.45 -apple-system, "Segoe UI", Roboto, "Liberation Sans", Arial, sans-serif;
  overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline;
  gap: 4px 24px; }
h1 { margin: 0; font-size: 24px; }
h2 { margin: 30px 0 12px; font-size: 18px; }
h3 { margin: 22px 0 2px; font-size: 15px; }
h2 + article h3 { margin-top: 0; }
h3 + p + p { margin-top: -6px; }
h3 a { margin-left: 10px; font-size: 13px; font-weight: normal; }
a { color: #0b5aa0; text-decoration: none; }
a:hover { text-decoration: underline; }
nav { display: flex; flex-wrap: wrap; gap: 0 18px; }
p { margin: 2px 0 8px; color: var(--soft); font-size: 13px; }
footer { margin-top: 36px; color: var(--soft); font-size: 12px; }

.good { color: #0c6636; background: #e2f4e9; }
.bad { color: #a81c1c; background: #fde6e4; }
.doubtful, .differs { color: #744a00; background: #fff1cf; }
.quiet { color: #4b5665; background: #eaedf1; }
.verdict { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 16px; margin: 16px 0 8px;
  padding: 12px 18px; border-left: 6px solid; border-radius: 4px; font-size: 16px; }
.verdict b { font-size: 22px; letter-spacing: .03em; }
.verdict p { flex-basis: 100%; margin: 0; color: inherit; font-size: 14px; }
.caveat { margin: 0 0 8px; padding: 6px 18px; border-left: 6px solid #d9a21b; border-radius: 4px;
  background: #fff8e6; color: #5c3d00; font-size: 14px; }

.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13px;
  font-variant-numeric: tabular-nums; }
th, td { padding: 4px 10px; border-bottom: 1px solid var(--rule); text-align: right;
  vertical-align: baseline; white-space: nowrap; }
th { background: var(--wash); color: var(--soft); font-weight: 600; }
.word, .prose { text-align: left; }
.prose { min-width: 11em; white-space: normal; }
td span { padding: 1px 7px; border-radius: 3px; font-size: 12px; font-weight: 600; }
.differs { margin-left: -7px; }
.differs::before { content: "≠ "; }
#environment th:first-child { width: 13em; }
#results td:nth-child(3) { width: 28%; }
#results th:nth-child(-n+2) { width: 1%; }

.charts { display: grid; grid-template-columns: 1fr 1fr; gap: 14px; }
figure { min-width: 0; margin: 0; padding: 12px 14px; border: 1px solid var(--rule);
  border-radius: 6px; break-inside: avoid; }
figcaption span { margin-left: 6px; color: var(--soft); font-size: 12px; }
figure > svg { display: block; width: 100%; margin-top: 4px; font-size: 12px; overflow: visible; }
.legend { display: flex; flex-wrap: wrap; gap: 1px 14px; margin: 4px 0 0; padding: 0;
  list-style: none; font-size: 12px; }
.legend svg { width: 34px; height: 10px; margin-right: 5px; }
text { fill: var(--soft); }
.x, .x-title { text-anchor: middle; }
.y, .y-title { text-anchor: end; dominant-baseline: central; }
.x-title, .y-title { font-weight: 600; }
.bar-name { fill: var(--ink); stroke: #fff; stroke-width: 3; paint-order: stroke; }
.grid { stroke: #e9edf1; }
.base { stroke: #98a2b0; }
.reference { stroke: var(--ink); stroke-width: 1.3; stroke-dasharray: 13 4; }
.whisker { stroke: currentColor; stroke-width: 2; }
.on-bar { stroke: var(--ink); }
polyline { fill: none; stroke: currentColor; stroke-width: 1.6; stroke-linejoin: round; }
polygon { fill: currentColor; opacity: .17; }
rect { fill: currentColor; opacity: .8; }
.filled { fill: currentColor; stroke: transparent; stroke-width: 8; }
.alarm { fill: #d92d20; opacity: .55; }
.activity { fill: #7d8998; }
.hollow { fill: #fff; stroke: currentColor; stroke-width: 1.4; }

dl { display: grid; grid-template-columns: 13em 1fr; gap: 2px 12px; margin: 0 0 14px; font-size: 13px; }
dt { grid-column: 1; color: var(--soft); font-weight: 600; }
dd { grid-column: 2; margin: 0; }
pre { margin: 0; padding: 12px 14px; overflow-x: auto; background: var(--wash); font-size: 12px; }
#comparison td:first-child, #runs td:first-child { width: 1%; }
#trend td { vertical-align: middle; }
#trend th:nth-child(-n+3) { width: 1%; }
#trend th:nth-child(5) { width: 24%; }
#trend th:nth-child(6) { width: 19%; }
#trend tr:has(+ tr td:first-child:empty) td:nth-child(-n+3) { border-bottom: 0; }
.history { display: block; width: 180px; height: 26px; color: #0b66b3; }
.history polyline { stroke-width: 1.3; }
.history rect { fill: #fff; stroke: #c5ccd6; stroke-width: .6; opacity: 1; }
.history .good { fill: #a9dcbb; stroke: none; }
.history .bad { fill: #c62424; stroke: none; }
.history .doubtful { fill: #e3ab24; stroke: none; }
.history .quiet { fill: #c5ccd6; stroke: none; }
.moment { stroke: var(--soft); stroke-dasharray: 2 3; }
.moment-name { fill: var(--ink); stroke: #fff; stroke-width: 3; paint-order: stroke;
  text-anchor: middle; }

.heat > svg { margin: 10px auto 0; }
.heat .legend { gap: 3px 18px; margin-top: 8px; }
.heat i { display: inline-block; width: 15px; height: 15px; margin-right: 6px; vertical-align: top;
  box-shadow: inset 0 0 0 1px #0002; font: bold 14px/15px Arial, sans-serif; text-align: center; }
.heat rect { opacity: 1; shape-rendering: crispEdges; }
.none { fill: #fff; }
.unmeasured { color: var(--soft); }
.calm { fill: #dcebf1; background: #dcebf1; }
.warm { fill: #f7d774; background: #f7d774; }
.hot { fill: #f08a3c; background: #f08a3c; }
.burning { fill: #b3201b; background: #b3201b; }
.failed { background: var(--ink); color: #fff; }
.seam { stroke: #fff; stroke-width: 1.5; pointer-events: none; }
.edge { fill: none; stroke: var(--rule); }
.heat .mark { fill: none; stroke: #5b21b6; stroke-width: 2.5; shape-rendering: auto;
  box-shadow: inset 0 0 0 2px #5b21b6; border-radius: 3px; }
.row, .column, .in-cell { dominant-baseline: central; }
.row { text-anchor: end; }
.marked { fill: #5b21b6; font-weight: 700; }
.in-cell { fill: var(--ink); text-anchor: middle; pointer-events: none; }
.on-dark { fill: #fff; }
#figures .table + .table, #ranks .table + .table { margin-top: 16px; }
#ranks .table + .table th:first-child { width: 13em; }

@media screen {
  /* What is out of sight is not laid out, so that thousands of tests open quickly. */
  article { content-visibility: auto; contain-intrinsic-size: auto 420px; }
}
@media screen and (max-width: 860px) {
  body { padding: 16px; }
  .charts { grid-template-columns: 1fr; }
  th, td { padding: 4px 6px; }
  .word { white-space: normal; overflow-wrap: normal; }
  .prose { min-width: 8em; }
  td span { white-space: nowrap; }
  .differs { white-space: normal; }
}
@media screen and (max-width: 480px) {
  figure { padding: 10px 8px; }
  figure > svg { font-size: 15px; }
}
@media print {
  body { max-width: none; padding: 0; }
  nav, h3 a { display: none; }
  h2, h3, h2 + p, h3 + p { break-after: avoid; }
  tr, #charts article { break-inside: avoid; }
  .table { overflow: visible; }
  table, .legend, figcaption span { font-size: 10px; }
  th, td { padding: 2px 5px; }
  th { white-space: normal; overflow-wrap: normal; }
  td span { font-size: inherit; }
  .prose { min-width: 0; }
  figure > svg { font-size: 14px; }
}
)css";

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

/// The verdicts of the comparison and the trend, and then that of the runs themselves.
std::vector<banner> banners_of(const page_header& top) {
  std::vector<banner> all = top.banners;
  all.push_back({top.word, top.counts_text, top.reasons});
  return all;
}

std::string verdict_as_html(const page_header& top) {
  std::string html;
  for (const auto& [word, text, reasons] : banners_of(top)) {
    html += fmt::format("<div class=\"verdict {}\"><b>{}</b> <span>{}</span>\n{}</div>\n",
                        class_of(word.style), word.text, html_text(text), paragraphs(reasons));
  }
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
  std::string words;
  for (const banner& each : top.banners) words += each.word.text + ", ";
  return fmt::format(page_template, fmt::arg("verdict", words + top.word.text),
                     fmt::arg("title", top.title), fmt::arg("style", style_sheet),
                     fmt::arg("links", links),
                     fmt::arg("summary", verdict_as_html(top).append(summary_html)),
                     fmt::arg("sections", bodies), fmt::arg("version", verbench::version));
}

std::string markdown_header(const page_header& top) {
  std::string text = fmt::format("# {}\n", top.title);
  for (const banner& each : banners_of(top)) {
    text += fmt::format("\n**{}** {}\n", each.word.text, markdown_text(each.text));
    for (const std::string& sentence : each.reasons) text += markdown_paragraph(sentence);
  }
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

std::string chart_grid(const std::string& charts) {
  return charts.empty() ? "" : fmt::format("<div class=\"charts\">\n{}</div>\n", charts);
}

std::string markdown_paragraph(std::string_view text) {
  return text.empty() ? "" : fmt::format("\n{}\n", markdown_text(text));
}

std::string titled_table(std::string_view title, const table& shown) {
  return shown.rows.empty() ? "" : fmt::format("\n## {}\n\n{}", title, as_markdown(shown));
}

}  // namespace verbench::tools::report
