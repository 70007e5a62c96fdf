#include "suite/table.hpp"

#include <algorithm>

#include <fmt/format.h>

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

}  // namespace verbench::tools::suite
