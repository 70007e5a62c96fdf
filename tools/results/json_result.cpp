// The documents of docs/results.md. Keys that are not known here are passed over.

#include "results/json_result.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <verbench/error.hpp>

#include "results/json_fabric.hpp"
#include "results/json_node.hpp"
#include "results/names.hpp"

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
  word.refuse_as_not("one that this release knows");
}

int exit_status(const json_node& code) {
  if (code.whole_number() > 255) code.refuse_as_not("an exit status");
  return static_cast<int>(code.whole_number());
}

void check_schema(const json_node& document) {
  if (!document["schema"])
    detail::refuse("it is JSON, but not a result", "use a benchmark's or a suite's --json");
  const std::uint64_t schema = document["schema"].whole_number();
  if (schema > newest_schema) {
    detail::refuse(
        fmt::format("its schema is {}, and this release reads up to {}", schema, newest_schema),
        "use a newer verbench");
  }
  if (schema == 0) document["schema"].refuse_as_not("a schema");
}

void read_latency(const json_node& latency, measurement& into) {
  for (const figure_entry& entry : all_figures) {
    if (entry.tests == found_in::latency) into[entry.which] = latency[entry.key].number_if_any();
  }
  if (!latency["histogram"]) return;
  latency["histogram"].each([&](const json_node& bucket) {
    into.histogram.push_back({bucket["us"].number(), bucket["count"].whole_number()});
  });
}

void read_bandwidth(const json_node& bandwidth, measurement& into) {
  for (const figure which : {figure::bytes_per_s, figure::messages_per_s,
                             figure::peak_messages_per_s, figure::share_of_line_rate})
    into[which] = bandwidth[entry_of(which).key].number_if_any();
  if (const auto average = into[figure::bytes_per_s]) into[figure::gbps] = gbps_of(*average);
  if (const auto peak = bandwidth["peak_bytes_per_s"].number_if_any())
    into[figure::peak_gbps] = gbps_of(*peak);
}

/// Losses add up over the directions, and the worst rate is that of the worse direction.
void read_direction(const json_node& flow, measurement& into) {
  if (const auto lost = flow["lost"].number_if_any())
    into[figure::lost] = into[figure::lost].value_or(0) + *lost;
  const json_node seen = flow[flow["at_sender"] ? "at_sender" : "at_receiver"];
  if (const auto worst = seen["worst_messages_per_s"].number_if_any()) {
    std::optional<double>& so_far = into[figure::worst_messages_per_s];
    so_far = std::min(so_far.value_or(*worst), *worst);
  }
  if (!seen["intervals"] || !into.intervals.empty()) return;
  seen["intervals"].each([&](const json_node& part) {
    into.intervals.push_back({part["duration_ns"].whole_number(), part["messages"].whole_number()});
  });
}

measurement read_measurement(const json_node& row) {
  measurement found{row["size_bytes"].whole_number(), row["iterations"].whole_number()};
  read_latency(row["latency"], found);
  read_bandwidth(row["bandwidth"], found);
  read_direction(row["from_client"], found);
  read_direction(row["from_server"], found);
  found[figure::cpu_share] = row["cpu_share"].number_if_any();
  const json_node cost = row["cpu_ns_per_message"];
  found[figure::client_cpu_ns_per_message] = cost["client"].number_if_any();
  found[figure::server_cpu_ns_per_message] = cost["server"].number_if_any();
  return found;
}

double line_rate_of(const json_node& document, const facts& options) {
  const double local = document["local"]["line_rate_gbps"].number_if_any().value_or(0);
  double rate = std::min(local, document["peer"]["line_rate_gbps"].number_if_any().value_or(local));
  for (const char* doubling : {"bidirectional", "dual_port"}) {
    if (value_of(options, doubling) == "true") rate *= 2;
  }
  return rate;
}

saved_test read_run(const json_node& document) {
  saved_test test;
  const json_node variant = document["variant"];
  test.connection = variant["connection"].text();
  test.options = document["options"].members_as_text();
  name_test(test, named_by(variant["test"], test_kind::bandwidth),
            named_by(variant["verb"], verb_kind::write_imm));
  test.outcome = meaning_of<verdict>(document["status"], {{"ok", verdict::pass},
                                                          {"failed", verdict::fail},
                                                          {"missed_limit", verdict::fail},
                                                          {"unsupported", verdict::skip}});
  if (const json_node problem = document["error"]) {
    test.status = exit_status(problem["exit_code"]);
    test.reason = problem["cause"].text();
  }
  test.line_rate_gbps = line_rate_of(document, test.options);
  document["rows"].each(
      [&](const json_node& row) { test.measurements.push_back(read_measurement(row)); });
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

saved_test read_suite_row(const json_node& row, saved_result& suite) {
  saved_test test;
  test.program = benchmark_in(row["command"]);
  row["runs"].each([&](const json_node& document) {
    check_schema(document);
    read_ends(document, suite);
    saved_test round = read_run(document);
    if (test.measurements.empty()) {
      test = std::move(round);
    } else {
      std::ranges::move(round.measurements, std::back_inserter(test.measurements));
    }
  });
  test.name = row["name"].text();
  test.outcome = meaning_of<verdict>(
      row["result"], {{"PASS", verdict::pass}, {"FAIL", verdict::fail}, {"SKIP", verdict::skip}});
  test.status = exit_status(row["status"]);
  test.reason = row["reason"].text_if_any();
  test.known_issue = row["known_issue"].text_if_any();
  return test;
}

void read_suite(const json_node& document, saved_result& into) {
  into.suite = document["suite"].text();
  into.finished = meaning_of<bool>(document["status"], {{"ok", true},
                                                        {"failed", true},
                                                        {"missed_limit", true},
                                                        {"running", false},
                                                        {"interrupted", false}});
  // Being stopped is recorded as an error too, but says nothing against the link.
  if (into.finished && document["error"]) into.problem = document["error"]["cause"].text();
  document["rows"].each(
      [&](const json_node& row) { into.tests.push_back(read_suite_row(row, into)); });
  make_names_unique(into.tests);
  // An error, such as the server's end, can also leave rows untried.
  if (document["planned_rows"] && into.tests.size() < document["planned_rows"].whole_number())
    into.finished = false;
}

/// A run that someone stopped says nothing against the link.
void read_benchmark(const json_node& document, saved_result& into) {
  saved_test& test = into.tests.emplace_back(read_run(document));
  if (test.outcome != verdict::fail || !test.reason.ends_with("interrupted")) return;
  test.outcome = verdict::skip;
  into.finished = false;
}

origin origin_of(const json_node& document) {
  if (document["kind"]) {
    return meaning_of<origin>(
        document["kind"],
        {{"benchmark", origin::benchmark}, {"suite", origin::suite}, {"fabric", origin::fabric}});
  }
  if (document["ports"]) {
    detail::refuse("it is from verbench info, and holds no results",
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
    found.started = document["started"].text_if_any();
    read_ends(document, found);
    if (found.kind == origin::suite) {
      read_suite(document, found);
    } else if (found.kind == origin::fabric) {
      read_fabric(document, found);
    } else {
      read_benchmark(document, found);
    }
  });
  return found;
}

}  // namespace verbench::tools::results
