#include "results/json/mpi.hpp"

#include <string>
#include <utility>

#include <verbench/error.hpp>

#include "results/json/benchmark.hpp"
#include "results/model/names.hpp"

namespace verbench::tools::results {
namespace {

/// Gives `test` the ending of the whole run.
void take_ending(const json_node& document, saved_test& test) {
  const std::string status = document["status"].text();
  if (status == "running") {
    test.outcome = verdict::fail;
    test.status = static_cast<int>(failure::run_failed);
    test.reason = "it did not finish";
    return;
  }
  if (status != "failed" && status != "unsupported")
    document["status"].throw_expected("that of a run with a table missing or unfinished");
  test.outcome = status == "failed" ? verdict::fail : verdict::skip;
  test.status = document["error"]["exit_code"].exit_status();
  test.reason = document["error"]["cause"].text();
}

saved_test named_test(const std::string& program, const std::string& variant) {
  saved_test test;
  test.program = program;
  test.name = test.variant = variant.empty() ? program : program + ' ' + variant;
  return test;
}

}  // namespace

bool is_of_mpi_tests(const json_node& document) {
  return document["kind"].text_or_empty() == "mpi";
}

std::vector<saved_test> read_mpi_tests(const json_node& document) {
  std::vector<saved_test> tests;
  document["tables"].each([&](const json_node& table) {
    saved_test test = named_test(table["test"].text(), table["variant"].text_or_empty());
    test.options = table["options"].members_as_text();
    table["rows"].each(
        [&](const json_node& row) { test.measurements.push_back(read_measurement(row)); });
    if (table["status"].text() != "ok") take_ending(document, test);
    tests.push_back(std::move(test));
  });
  if (tests.empty()) {
    document["tests"].each([&](const json_node& name) {
      tests.push_back(named_test(name.text(), ""));
      take_ending(document, tests.back());
    });
  }
  if (tests.empty()) document["tests"].throw_expected("a list of at least one test");
  make_names_unique(tests);
  return tests;
}

}  // namespace verbench::tools::results
