#include "suite/output.hpp"

#include <algorithm>
#include <string>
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

std::string host_line(const host& end) {
  const auto known = [](const std::string& text) { return text.empty() ? "unknown" : text; };
  const std::string rate =
      end.line_rate_gbps != 0 ? fmt::format(", {:.4g} Gb/s", end.line_rate_gbps) : "";
  return to_printable(fmt::format(
             "{}: kernel {}, rdma-core {}, driver {}, firmware {}, device {} port {} ({}{}{})",
             end.name, end.kernel, known(end.rdma_core),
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

struct cases {
  std::string xml;
  int count = 0;
  int failures = 0;
  int errors = 0;
  int skips = 0;
  double seconds = 0;

  void add(std::string_view suite, std::string_view name, double duration_s,
           const std::string& body) {
    ++count;
    seconds += duration_s;
    xml += fmt::format(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n{}    </testcase>\n",
        html_text(suite), html_text(name), duration_s, body);
  }

  /// Returns the XML element, and increments `counter`.
  static std::string mark(int& counter, std::string_view element, std::string_view message) {
    ++counter;
    return fmt::format("      <{} message=\"{}\"/>\n", element, html_text(message));
  }
};

void add_row(cases& all, std::string_view suite, const row_result& row) {
  std::string body;
  const std::string why = fmt::format("status {}: {}", row.status, row.reason);
  if (row.fails_the_suite()) {
    body = cases::mark(all.failures, "failure", why);
  } else if (row.failed()) {
    body = cases::mark(all.skips, "skipped",
                       fmt::format("known issue: {} ({})", row.known_issue, why));
  } else if (row.status == results::exit_skipped) {
    body = cases::mark(all.skips, "skipped", row.reason);
  }
  std::string output = row.output;
  if (row.status == 0 && !row.known_issue.empty())
    output += "This known issue passes now: " + row.known_issue + '\n';
  if (!output.empty())
    body += fmt::format("      <system-out>{}</system-out>\n", lines_as_xml(output));
  all.add(suite, row.name, row.duration.count(), body);
}

}  // namespace

std::string host_lines(const suite_result& suite) {
  return host_line(suite.local) + (suite.peer ? host_line(*suite.peer) : "");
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
  cases all;
  for (const row_result& row : suite.rows) add_row(all, suite.name, row);
  // A CI system sees only this file, so an unfinished suite or a regression needs a test case too.
  if (suite.progress != suite_result::state::finished) {
    all.add(suite.name, "the whole suite", 0,
            cases::mark(all.errors, "error", "it did not finish"));
  } else if (suite.problem && all.failures == 0) {
    all.add(suite.name, "the whole suite", 0,
            cases::mark(all.failures, "failure", suite.problem->what()));
  } else if (suite.unclear_rows != 0) {
    all.add(suite.name, "the baseline", 0,
            cases::mark(all.skips, "skipped", "the comparison is unclear"));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" "
      "time=\"{:.3f}\" timestamp=\"{}\" hostname=\"{}\">\n"
      "    <properties>\n{}{}    </properties>\n{}  </testsuite>\n</testsuites>\n",
      html_text(suite.name), all.count, all.failures, all.errors, all.skips, all.seconds,
      report::outcome{suite.started}.started_utc(), html_text(suite.local.name),
      properties_of("local", suite.local), properties_of("peer", suite.peer.value_or(host{})),
      all.xml);
}

}  // namespace verbench::tools::suite
