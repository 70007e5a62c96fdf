#include "results/json/suite.hpp"

#include <verbench/report/json.hpp>

#include "results/json/mpi.hpp"
#include "results/model/mix.hpp"

namespace verbench::tools::results {
namespace {

json_tree write_suite_row(const row_result& row) {
  json_tree out;
  out["name"] = row.name;
  out["result"] = name_of(row.outcome());
  out["status"] = row.status;
  out["reason"] = report::null_if_unset(row.reason);
  out["known_issue"] = report::null_if_unset(row.known_issue);
  out["command"] = row.command;
  out["on"] = row.on == role::client ? "client" : "server";
  out["duration_s"] = row.duration.count();
  out["output"] = row.output;
  json_tree& runs = out["runs"] = json_tree::array();
  for (const auto& run : row.runs) runs.push_back(*run);
  return out;
}

json_tree write_side_by_side(const side_by_side& group) {
  json_tree out;
  out["name"] = group.name;
  out["figure"] = info_of(group.by).key;
  for (const side_by_side::entry& each : group.rows) {
    json_tree& row = out["rows"].emplace_back();
    row["name"] = each.row;
    row["option_value"] = each.option_value;
    row["value"] = each.figure;
    row["ratio"] = each.ratio;
  }
  return out;
}

/// Names the benchmark of a row that has no run, because it was skipped or timed out.
std::string benchmark_in(const json_node& command) {
  std::vector<std::string> words;
  if (command) command.each([&](const json_node& word) { words.push_back(word.text()); });
  if (words.empty()) return {};
  const std::string& program = words.front();
  if (program == mix_program || (words.size() > 1 && program + ' ' + words[1] == mix_program))
    return std::string(mix_program);
  const bool ours =
      (program.starts_with("ib_") || program.starts_with("raw_ethernet_")) &&
      (program.ends_with("_lat") || program.ends_with("_bw") || program.ends_with("_rate"));
  return ours ? program : std::string();
}

/// Adds a test for each NIC of a row that ran on several. Each has the outcome of its last run.
void read_nics_of_row(const json_node& row, saved_result& suite) {
  const auto first = static_cast<std::ptrdiff_t>(suite.tests.size());
  row["runs"].each([&](const json_node& run) {
    for (auto& [nic, test] : read_nic_tests(run)) {
      test.name = row["name"].text() + " on " + nic;
      test.known_issue = row["known_issue"].text_or_empty();
      const auto earlier = std::ranges::find(suite.tests.begin() + first, suite.tests.end(),
                                             test.name, &saved_test::name);
      if (earlier == suite.tests.end()) {
        suite.tests.push_back(std::move(test));
        continue;
      }
      append_rounds(*earlier, test);
      test.measurements = std::move(earlier->measurements);
      test.mix = std::move(earlier->mix);
      *earlier = std::move(test);
    }
  });
}

/// A benchmark's row gives one test. An MPI row gives one for each table, and the first of them
/// takes the row's name.
void read_suite_row(const json_node& row, saved_result& suite) {
  std::vector<saved_test> tests(1);
  tests.front().program = benchmark_in(row["command"]);
  row["runs"].each([&](const json_node& run) {
    check_schema(run);
    read_hosts(run, suite);
    const bool is_mpi = run["kind"].text_or_empty() == "mpi";
    std::vector<saved_test> round =
        is_mpi ? read_mpi_tests(run) : std::vector{read_benchmark_test(run)};
    tests.resize(std::max(tests.size(), round.size()));
    for (std::size_t i = 0; i < round.size(); ++i) {
      if (tests[i].measurements.empty()) {
        tests[i] = std::move(round[i]);
      } else {
        append_rounds(tests[i], round[i]);
      }
    }
  });
  tests.front().name = row["name"].text();
  for (saved_test& test : tests) {
    test.outcome = parse_choice<verdict>(
        row["result"], {{"PASS", verdict::pass}, {"FAIL", verdict::fail}, {"SKIP", verdict::skip}});
    test.status = row["status"].exit_status();
    test.reason = row["reason"].text_or_empty();
    test.known_issue = row["known_issue"].text_or_empty();
    suite.tests.push_back(std::move(test));
  }
  read_nics_of_row(row, suite);
}

bool update_port(const json_node& used, host& end) {
  if (!used || (used["device"].text() == end.device && used["port"].integer() == end.device_port))
    return false;
  const auto read_number = [&]<class Number>(std::string_view key, Number& into) {
    into = static_cast<Number>(used[key].optional_number().value_or(0));
  };
  end.device = used["device"].text();
  end.firmware = used["firmware"].text();
  end.driver = used["driver"].text_or_empty();
  end.software = used["software"].boolean();
  end.iwarp = used["network"].text() == "iWARP";
  end.ethernet = used["network"].text() != "InfiniBand";
  read_number("port", end.device_port);
  read_number("vendor_id", end.vendor_id);
  read_number("part_id", end.part_id);
  read_number("line_rate_gbps", end.line_rate_gbps);
  read_number("pcie_gbps", end.pcie_gbps);
  read_number("bond_member_gbps", end.bond_member_gbps);
  end.pcie_bridge = used["pcie_bridge"].text_or_empty();
  end.numa_node.reset();
  if (used["numa_node"]) read_number("numa_node", end.numa_node.emplace());
  return true;
}

}  // namespace

std::shared_ptr<const json_tree> without_series(const json_tree& run) {
  auto brief = std::make_shared<json_tree>(run);
  for (std::vector<json_tree*> left{brief.get()}; !left.empty();) {
    json_tree& node = *left.back();
    left.pop_back();
    for (const auto& [key, value] : node.items()) {
      if (key == "histogram" || key == "intervals") value.clear();
      if (value.is_structured()) left.push_back(&value);
    }
  }
  return brief;
}

std::string as_json(const suite_result& suite) {
  report::outcome end{suite.started, suite.problem ? &*suite.problem : nullptr};
  if (suite.progress == suite_result::state::running) end.status = "running";
  if (suite.progress == suite_result::state::interrupted) end.status = "interrupted";
  json_tree head = report::envelope("suite", end, suite.name);
  head["planned_rows"] = suite.planned_rows;
  head["rounds"] = suite.rounds;
  head["local"] = report::as_json(suite.local);
  head["peer"] = report::as_json(suite.peer.value_or(host{}));
  json_tree& groups = head["side_by_side"] = json_tree::array();
  for (const side_by_side& group : suite.compared) groups.push_back(write_side_by_side(group));
  return dump_with_rows(head, suite.rows.size(),
                        [&](std::size_t i) { return write_suite_row(suite.rows[i]); });
}

void read_suite(const json_node& document, saved_result& into) {
  into.kind = origin::suite;
  into.suite = document["suite"].text();
  // An interrupted suite has an error too, but that error does not show that the link is bad.
  if (status_in(document) != run_status::unfinished && document["error"])
    into.problem = document["error"]["cause"].text();
  document["rows"].each([&](const json_node& row) { read_suite_row(row, into); });
  make_names_unique(into.tests);
  // An error, such as the loss of the server, can also keep the last rows from running.
  if (document["planned_rows"] && document["rows"].size() < document["planned_rows"].integer())
    into.finished = false;
}

bool update_ports(const json_tree& run, suite_result& suite) {
  const bool local_changed = update_port(json_node(run)["local"], suite.local);
  const bool peer_changed = suite.peer && update_port(json_node(run)["peer"], *suite.peer);
  return local_changed || peer_changed;
}

facts facts_of(const host& end) {
  facts found;
  const json_tree described = report::as_json(end);
  for (const auto& [key, value] : described.items()) {
    if (value.is_string()) found.emplace_back(key, value.get<std::string>());
  }
  return found;
}

}  // namespace verbench::tools::results
