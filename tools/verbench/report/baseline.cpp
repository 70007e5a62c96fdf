#include "report/baseline.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "common/escape.hpp"
#include "results/comparison/comparison.hpp"
#include "results/comparison/mix.hpp"
#include "results/comparison/trend/series.hpp"

namespace verbench::tools::report {
namespace {

using results::change_verdict;
using results::compared_row;
using results::compared_test;
using results::comparison;
using results::overall_verdict;
using results::titled_lines;

constexpr std::size_t max_compared_rows = 500;
constexpr std::size_t max_lines_in_list = 200;

cell word_for(overall_verdict verdict, const results::criteria& chosen) {
  switch (verdict) {
    case overall_verdict::regressed: return {"REGRESSED", cell_style::bad};
    case overall_verdict::unfinished: return {"UNFINISHED", cell_style::doubtful};
    case overall_verdict::unclear:
      return {"UNCLEAR", chosen.fail_unclear ? cell_style::bad : cell_style::doubtful};
    case overall_verdict::no_regression: break;
  }
  return {"NO REGRESSION", cell_style::good};
}

cell_style style_of_row(const compared_test& test, change_verdict verdict) {
  if (verdict == change_verdict::better) return cell_style::good;
  const bool counts = verdict == change_verdict::worse && !test.has_known_failure();
  return counts ? cell_style::bad : cell_style::doubtful;
}

/// The worse rows, then the better ones, and then the unclear ones unless the form is short.
table compared_rows_table(const comparison& found) {
  table made{{{"Verdict"},
              {"Test", content::prose},
              {"Part", content::prose},
              {"Size", content::number},
              {"Figure"},
              {"Old", content::number},
              {"New", content::number},
              {"Change", content::number},
              {"95% interval", content::number}}};
  for (const change_verdict verdict :
       {change_verdict::worse, change_verdict::better, change_verdict::unclear}) {
    if (verdict == change_verdict::unclear && found.chosen.short_form) break;
    for (const compared_test& test : found.tests) {
      for (const auto& [each, part] : results::rows_to_show(test)) {
        const results::change& row = each->found;
        if (row.verdict != verdict) continue;
        made.rows.push_back({{results::verdict_text(test, verdict), style_of_row(test, verdict)},
                             {test.newer->name},
                             {part},
                             {size_name(each->size_bytes)},
                             {std::string(results::info_of(each->samples.which).key)},
                             {results::figure_text(row.older)},
                             {results::figure_text(row.newer)},
                             {results::percent_text(row.ratio)},
                             {row.interval ? results::interval_text(row) : ""}});
      }
    }
  }
  made.drop_empty_columns();
  made.cut_after(max_compared_rows);
  return made;
}

/// The lists that `verbench compare` prints, with the regressions first.
std::vector<titled_lines> lists_of(const comparison& found) {
  std::vector<titled_lines> all = results::lists_after_rows(found);
  std::ranges::reverse(all);
  const results::text_lines hosts = results::lines_about(results::environment_differences(found));
  all.insert(all.begin() + 1, {"The environments differ", hosts});
  for (titled_lines& each : results::lists_before_rows(found)) all.push_back(std::move(each));
  std::erase_if(all, [](const titled_lines& each) { return each.lines.empty(); });
  for (titled_lines& each : all) each.lines = results::truncated(each.lines, max_lines_in_list);
  return all;
}

/// The lines of a fabric's summary, whose columns are aligned with spaces.
std::vector<std::string_view> lines_in(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0; start < text.size(); start += lines.back().size() + 1)
    lines.push_back(text.substr(start, text.find('\n', start) - start));
  return lines;
}

std::string row_verdicts(const compared_test& test, const size_rounds& size) {
  std::vector<std::string> verdicts;
  // The rows of a mix are not in the order of their sizes.
  std::span<const compared_row> rows = test.rows;
  if (size.part.empty())
    rows = std::ranges::equal_range(rows, size.size_bytes, {}, &compared_row::size_bytes);
  for (const compared_row& row : rows) {
    if (!row.mix || row.mix->part == size.part)
      verdicts.push_back(results::verdict_text(test, row.found.verdict));
  }
  return fmt::format("{}", fmt::join(verdicts, "; "));
}

}  // namespace

baseline_comparison::baseline_comparison(const results::saved_result& older,
                                         const results::saved_result& newer,
                                         results::criteria chosen)
    : older_(&older), newer_(&newer), chosen_(std::move(chosen)) {
  try {
    found_ = results::compare_results(older, newer, chosen_);
  } catch (const error& refusal) {
    problem_ = refusal.what();
  }
}

banner baseline_comparison::verdict() const {
  constexpr std::size_t max_named = 5;
  if (!found_) return {{"NOT COMPARED", cell_style::bad}, problem_};
  banner made{word_for(found_->verdict(), chosen_), found_->conclusion};
  if (found_->tests && !found_->regressed.empty()) {
    made.reasons.push_back(fmt::format(
        "Regressed: {}.", fmt::join(results::truncated(found_->regressed, max_named), ", ")));
  }
  made.reasons.push_back(
      fmt::format("OLD, the baseline, is {}. NEW is {}.", older_->source, newer_->source));
  if (is_dated(*older_) && is_dated(*newer_) && newer_->started < older_->started)
    made.reasons.back() += " The baseline is the later run of the two.";
  return made;
}

std::string baseline_comparison::html() const {
  if (!found_) return {};
  std::string html;
  if (!found_->tests) {
    for (const std::string_view line : lines_in(found_->text)) html += html_text(line) + '\n';
    return fmt::format("<pre>{}</pre>\n", html);
  }
  for (const auto& [title, lines] : lists_of(*found_->tests)) {
    html += fmt::format("<dt>{}</dt>", title);
    for (const std::string& line : lines) html += fmt::format("<dd>{}</dd>\n", html_text(line));
  }
  if (!html.empty()) html = fmt::format("<dl>{}</dl>\n", html);
  return html + as_html(compared_rows_table(*found_->tests));
}

std::string baseline_comparison::markdown() const {
  if (!found_) return {};
  std::string text;
  if (found_->tests) {
    for (const auto& [title, lines] : lists_of(*found_->tests)) {
      text += fmt::format("\n{}:\n\n", title);
      for (const std::string& line : lines) text += fmt::format("- {}\n", markdown_text(line));
    }
    const table rows = compared_rows_table(*found_->tests);
    if (!rows.rows.empty()) text += '\n' + as_markdown(rows);
  } else {
    // Unlike a fence, an indent cannot be ended by the text inside it.
    text = "\n";
    for (const std::string_view line : lines_in(found_->text))
      text += fmt::format("    {}\n", legible(line));
  }
  return text.empty() ? "" : "\n## Comparison\n" + text;
}

csv_columns baseline_comparison::columns() const {
  const auto fields = [this, word = verdict().word.text](const file_test& one,
                                                         const size_rounds* size) {
    if (one.file->saved != newer_) return std::string(",,");
    if (!found_) return word + ",,";
    const comparison& found = *found_->tests;
    const auto test = std::ranges::find(found.tests, one.test, &compared_test::newer);
    const results::regression* lost = found.regression_of(*one.test);
    const bool has_rows = test != found.tests.end() && size != nullptr;
    return fmt::format("{},{},{}", word, lost != nullptr ? csv_field(lost->what) : "",
                       has_rows ? row_verdicts(*test, *size) : "");
  };
  return {"comparison,regression,row_verdict", fields};
}

}  // namespace verbench::tools::report
