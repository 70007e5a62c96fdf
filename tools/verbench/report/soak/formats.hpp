#pragma once
// A soak's log as HTML, Markdown and CSV. docs/reports.md describes them.

#include <filesystem>
#include <string>

#include "report/soak/soaks.hpp"

namespace verbench::tools::report {

std::string soak_html_report(const soak_log& log);
std::string soak_markdown_report(const soak_log& log);

/// Writes while it reads, since the CSV has every interval. csv.cpp defines it.
void write_soak_csv(const results::soak_source& source, const std::filesystem::path& output);

}  // namespace verbench::tools::report
