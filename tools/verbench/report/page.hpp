#pragma once
// The header, sections and paragraphs of a report, in HTML and in Markdown.

#include <string>
#include <string_view>
#include <vector>

#include "report/sections.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

inline constexpr std::string_view benchmark_title = "RDMA benchmark report";
inline constexpr std::string_view fabric_title = "RDMA fabric report";

struct page_header {
  std::string_view title;
  report_verdict found;
  std::vector<std::string> caveats;
};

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
std::string markdown_paragraph(std::string_view text);
std::string titled_table(std::string_view title, const table& shown);

}  // namespace verbench::tools::report
