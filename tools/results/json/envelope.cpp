// The documents of docs/results.md. Keys that are not known here are passed over.

#include "results/json/envelope.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/json/benchmark.hpp"
#include "results/json/fabric.hpp"
#include "results/json/mpi.hpp"
#include "results/json/node.hpp"
#include "results/model/names.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::uint64_t newest_schema = 1;

/// One of the values of an axis, up to its `last`.
template <class Axis>
Axis named_by(const json_node& word, Axis last) {
  const std::string found = word.text();
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (found == name(static_cast<Axis>(i))) return static_cast<Axis>(i);
  }
  word.throw_expected("one that this release knows");
}

void check_schema(const json_node& document) {
  if (!document["schema"])
    throw_usage("it is JSON, but not a result", "use a benchmark's or a suite's --json");
  const std::uint64_t schema = document["schema"].integer();
  if (schema > newest_schema) {
    throw_usage(
        fmt::format("its schema is {}, and this release reads up to {}", schema, newest_schema),
        "use a newer verbench");
  }
  if (schema == 0) document["schema"].throw_expected("a schema");
}

double line_rate_of(const json_node& document, const facts& options) {
  const double local = document["local"]["line_rate_gbps"].optional_number().value_or(0);
  double rate =
      std::min(local, document["peer"]["line_rate_gbps"].optional_number().value_or(local));
  for (const char* doubling : {"bidirectional", "dual_port"}) {
    if (value_of(options, doubling) == "true") rate *= 2;
  }
  return rate;
}

bool is_running(const json_node& document) { return document["status"].text() == "running"; }

saved_test read_run(const json_node& document) {
  saved_test test;
  const json_node variant = document["variant"];
  test.connection = variant["connection"].text();
  test.options = document["options"].members_as_text();
  name_test(test, named_by(variant["test"], test_kind::bandwidth),
            named_by(variant["verb"], verb_kind::write_imm));
  test.outcome = parse_choice<verdict>(document["status"], {{"ok", verdict::pass},
                                                            {"failed", verdict::fail},
                                                            {"missed_limit", verdict::fail},
                                                            {"unsupported", verdict::skip},
                                                            {"running", verdict::skip}});
  if (is_running(document)) test.reason = "it did not finish";
  if (const json_node problem = document["error"]) {
    test.status = problem["exit_code"].exit_status();
    test.reason = problem["cause"].text();
  }
  test.line_rate_gbps = line_rate_of(document, test.options);
  const double other_load = document["other_load"].optional_number().value_or(0);
  document["rows"].each([&](const json_node& row) {
    test.measurements.push_back(read_measurement(row, other_load));
  });
  return test;
}

/// A suite knows less about an end than its runs do, which also have the address.
void complete(facts& end, const json_node& described) {
  const facts more = described.members_as_text();
  const std::string_view device = value_of(end, "device");
  if (!device.empty() && device != value_of(more, "device")) return;
  for (const auto& [key, value] : more) {
    if (value_of(end, key).empty()) end.emplace_back(key, value);
  }
}

/// Fills in what is still unknown of the ends.
void read_ends(const json_node& document, saved_result& into) {
  complete(into.local, document["local"]);
  complete(into.peer, document["peer"]);
  if (into.peer.empty() && document["peer_perftest"])
    into.peer.emplace_back("perftest", document["peer_perftest"].text());
}

/// For a row that left no run behind, as one does that is skipped or timed out.
std::string benchmark_in(const json_node& command) {
  std::vector<std::string> words;
  if (command) command.each([&](const json_node& word) { words.push_back(word.text()); });
  if (words.empty()) return {};
  const std::string& program = words.front();
  const bool ours = (program.starts_with("ib_") || program.starts_with("raw_ethernet_")) &&
                    (program.ends_with("_lat") || program.ends_with("_bw"));
  return ours ? program : std::string();
}

/// All rows of one document come from one connection, or one MPI job.
std::vector<saved_test> tests_in(const json_node& run) {
  std::vector<saved_test> tests =
      is_of_mpi_tests(run) ? read_mpi_tests(run) : std::vector{read_run(run)};
  for (saved_test& test : tests) mark_shared_connection(test.measurements);
  return tests;
}

/// The row gives its name to its first table. Only MPI tests have more.
void read_suite_row(const json_node& row, saved_result& suite) {
  std::vector<saved_test> tables(1);
  tables.front().program = benchmark_in(row["command"]);
  row["runs"].each([&](const json_node& document) {
    check_schema(document);
    read_ends(document, suite);
    std::vector<saved_test> round = tests_in(document);
    tables.resize(std::max(tables.size(), round.size()));
    for (std::size_t i = 0; i < round.size(); ++i) {
      if (tables[i].measurements.empty()) {
        tables[i] = std::move(round[i]);
      } else {
        std::ranges::move(round[i].measurements, std::back_inserter(tables[i].measurements));
      }
    }
  });
  tables.front().name = row["name"].text();
  for (saved_test& test : tables) {
    test.outcome = parse_choice<verdict>(
        row["result"], {{"PASS", verdict::pass}, {"FAIL", verdict::fail}, {"SKIP", verdict::skip}});
    test.status = row["status"].exit_status();
    test.reason = row["reason"].text_or_empty();
    test.known_issue = row["known_issue"].text_or_empty();
    suite.tests.push_back(std::move(test));
  }
}

void read_suite(const json_node& document, saved_result& into) {
  into.suite = document["suite"].text();
  into.finished = parse_choice<bool>(document["status"], {{"ok", true},
                                                          {"failed", true},
                                                          {"missed_limit", true},
                                                          {"running", false},
                                                          {"interrupted", false}});
  // Being stopped is recorded as an error too, but says nothing against the link.
  if (into.finished && document["error"]) into.problem = document["error"]["cause"].text();
  std::uint64_t rows = 0;
  document["rows"].each([&](const json_node& row) {
    read_suite_row(row, into);
    ++rows;
  });
  make_names_unique(into.tests);
  // An error, such as the server's end, can also leave rows untried.
  if (document["planned_rows"] && rows < document["planned_rows"].integer()) into.finished = false;
}

/// A run that someone stopped or killed says nothing against the link.
void read_benchmark(const json_node& document, saved_result& into) {
  into.tests = tests_in(document);
  saved_test& test = into.tests.front();
  const bool stopped = test.outcome == verdict::fail && test.reason.ends_with("interrupted");
  if (!stopped && !is_running(document)) return;
  test.outcome = verdict::skip;
  into.finished = false;
}

origin origin_of(const json_node& document) {
  if (is_of_mpi_tests(document)) return origin::benchmark;
  if (document["kind"]) {
    return parse_choice<origin>(
        document["kind"],
        {{"benchmark", origin::benchmark}, {"suite", origin::suite}, {"fabric", origin::fabric}});
  }
  if (document["ports"]) {
    throw_usage("it is from verbench info, and holds no results",
                "use a benchmark's or a suite's --json");
  }
  return origin::benchmark;
}

}  // namespace

saved_result read_json_result(std::string_view text) {
  saved_result found;
  json_node::parse(text, [&](const json_node& document) {
    check_schema(document);
    found.kind = origin_of(document);
    found.started = document["started"].text_or_empty();
    read_ends(document, found);
    if (found.kind == origin::suite) {
      read_suite(document, found);
    } else if (found.kind == origin::fabric) {
      read_fabric(document, found);
    } else if (is_of_mpi_tests(document)) {
      found.tests = tests_in(document);
      found.finished = !is_running(document);
    } else {
      read_benchmark(document, found);
    }
  });
  return found;
}

}  // namespace verbench::tools::results
