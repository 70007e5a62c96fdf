#include "suite/output.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/report/outcome.hpp>

#include "common/command_line.hpp"
#include "common/escape.hpp"
#include "results/json/suite.hpp"

namespace verbench::tools::suite {
namespace {

std::string host_line(std::string_view side, const host& end) {
  const auto known = [](const std::string& text) { return text.empty() ? "unknown" : text; };
  const std::string rate =
      end.line_rate_gbps != 0 ? fmt::format(", {:.4g} Gb/s", end.line_rate_gbps) : "";
  return to_printable(fmt::format(
             "{} {}: kernel {}, rdma-core {}, driver {}, firmware {}, device {} port {} ({}{}{})",
             side, end.name, end.kernel, known(end.rdma_core),
             end.software && end.driver.empty() ? "none" : known(end.driver), known(end.firmware),
             end.device, end.device_port, end.network(), rate, end.software ? ", software" : "")) +
         '\n';
}

std::string lines_as_xml(std::string output) {
  std::erase(output, '\r');
  std::vector<std::string> lines;
  for (const flag_value& line : flag_value{"", output}.split('\n'))
    lines.push_back(html_text(line.value));
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string properties_of(std::string_view side, const host& end) {
  std::string xml;
  for (const auto& [key, value] : results::facts_of(end)) {
    xml +=
        fmt::format("      <property name=\"{}.{}\" value=\"{}\"/>\n", side, key, html_text(value));
  }
  return xml;
}

struct test_case {
  std::string name;
  std::string_view element{};  ///< "failure", "error" or "skipped". Empty for a pass.
  std::string message{};
  std::string output{};
  double seconds = 0;
};

test_case case_of(const row_result& row) {
  test_case made{.name = row.name, .output = row.output, .seconds = row.duration.count()};
  if (row.status != 0) made.element = row.fails_the_suite() ? "failure" : "skipped";
  made.message = row.failed() ? fmt::format("status {}: {}", row.status, row.reason) : row.reason;
  if (row.known_issue.empty()) return made;
  if (row.failed())
    made.message = fmt::format("known issue: {} ({})", row.known_issue, made.message);
  if (row.status == 0) made.output += "This known issue passes now: " + row.known_issue + '\n';
  return made;
}

std::string as_xml(std::string_view suite, const test_case& one) {
  std::string xml = fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n",
                                html_text(suite), html_text(one.name), one.seconds);
  if (!one.element.empty())
    xml += fmt::format("      <{} message=\"{}\"/>\n", one.element, html_text(one.message));
  if (!one.output.empty())
    xml += fmt::format("      <system-out>{}</system-out>\n", lines_as_xml(one.output));
  return xml + "    </testcase>\n";
}

}  // namespace

std::string host_lines(const suite_result& suite) {
  return host_line(suite.loopback ? "client and server" : "client", suite.local) +
         (suite.peer ? host_line("server", *suite.peer) : "");
}

std::string heading(const suite_result& suite) {
  return host_lines(suite) +
         "    Result | Status | Test\n"
         "  ---------+--------+------------------------------------\n";
}

std::string line_of(const row_result& row) {
  const std::string note =
      row.failed() && !row.known_issue.empty() ? "known issue: " + row.known_issue : row.reason;
  return fmt::format("  {:>8} | {:>6} | {}{}\n", name_of(row.outcome()), row.status, row.name,
                     note.empty() ? "" : fmt::format("    [ {} ]", note));
}

std::string side_by_side_lines(const suite_result& suite) {
  if (suite.compared.empty()) return {};
  std::size_t width = 0;
  for (const auto& group : suite.compared) width = std::max(width, group.name.size());
  std::string text = "Side by side, with each figure's ratio to the first in its line:\n";
  for (const results::side_by_side& group : suite.compared) {
    const bool is_rate = group.by == results::figure::messages_per_s;
    std::string_view unit = is_rate ? "Mpps" : results::info_of(group.by).key;
    if (group.by == results::figure::median_us) unit = "usec";
    text += fmt::format("  {:<{}}  {}", group.name, width, unit);
    for (const auto& each : group.rows) {
      text += fmt::format(" | {} {:7.3f}", each.option_value, each.figure / (is_rate ? 1e6 : 1));
      if (&each != &group.rows.front()) text += fmt::format(" {:5.2f}x", each.ratio);
    }
    text += '\n';
  }
  return text;
}

std::string skipped_by_reason(const suite_result& suite) {
  std::map<std::string, std::size_t> counts;
  for (const row_result& row : suite.rows) {
    if (row.outcome() == results::verdict::skip) ++counts[row.reason];
  }
  std::string text = counts.empty() ? "" : "Skipped:\n";
  for (const auto& [reason, count] : counts) text += fmt::format("  {:>4} | {}\n", count, reason);
  return text;
}

std::string counts_line(const suite_result& suite) {
  using enum results::verdict;
  const auto count = [&](results::verdict outcome) {
    return std::ranges::count(suite.rows, outcome, &row_result::outcome);
  };
  return fmt::format("{} of {} tests passed, {} failed and {} skipped", count(pass),
                     suite.planned_rows, count(fail), count(skip));
}

std::string summary(const suite_result& suite) {
  std::string text = "Checking for failures and known issues:\n";
  for (const row_result& row : suite.rows) {
    if (row.fails_the_suite()) {
      text += fmt::format("  failed: {}: {}\n", row.name, row.reason);
    } else if (row.failed()) {
      text += fmt::format("  known issue: {}: {} ({})\n", row.name, row.known_issue, row.reason);
    } else if (row.status == 0 && !row.known_issue.empty()) {
      text += fmt::format("  known issue passes now: {}: {}\n", row.name, row.known_issue);
    }
  }
  if (suite.tested_nothing()) return text + "  no test ran\n";
  if (std::ranges::any_of(suite.rows, &row_result::fails_the_suite)) return text;
  const bool some_known = std::ranges::any_of(suite.rows, &row_result::failed);
  return text + (some_known ? "  no new test failures\n" : "  no test failures\n");
}

std::string as_junit(const suite_result& suite) {
  std::vector<test_case> cases(suite.rows.size());
  std::ranges::transform(suite.rows, cases.begin(), case_of);
  const auto count = [&](std::string_view element) {
    return std::ranges::count(cases, element, &test_case::element);
  };
  // A CI system sees only this file, so an unfinished suite or a regression needs a test case too.
  if (suite.progress != suite_result::state::finished) {
    cases.push_back({"the whole suite", "error", "it did not finish"});
  } else if (suite.problem && count("failure") == 0) {
    cases.push_back({"the whole suite", "failure", suite.problem->what()});
  } else if (suite.unclear_rows != 0) {
    cases.push_back({"the baseline", "skipped", "the comparison is unclear"});
  }
  std::string xml;
  double seconds = 0;
  for (const test_case& each : cases) {
    xml += as_xml(suite.name, each);
    seconds += each.seconds;
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
      "time=\"{:.3f}\" timestamp=\"{}\" hostname=\"{}\">\n"
      "    <properties>\n{}{}    </properties>\n{}  </testsuite>\n</testsuites>\n",
      html_text(suite.name), cases.size(), count("failure"), count("error"), count("skipped"),
      seconds, report::outcome{suite.started}.started_utc(), html_text(suite.local.name),
      properties_of("local", suite.local), properties_of("peer", suite.peer.value_or(host{})), xml);
}

}  // namespace verbench::tools::suite
