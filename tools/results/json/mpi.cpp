#include "results/json/mpi.hpp"

#include <sys/utsname.h>

#include <verbench/report/json.hpp>

#include "results/model/result.hpp"

namespace verbench::tools::results {
namespace {

json_tree write_mpi_latency(const latency_figures& time, double mean_us) {
  json_tree out;
  out["samples"] = time.samples;
  out["mean_us"] = mean_us;
  if (time.samples == 0) return out;
  const json_tree all = report::as_json(time);
  for (const char* key :
       {"min_us", "max_us", "median_us", "stdev_us", "p99_us", "p99_9_us", "histogram"})
    out[key] = all.at(key);
  return out;
}

json_tree write_mpi_row(const mpi_row& row) {
  json_tree out;
  out["size_bytes"] = row.size_bytes;
  out["iterations"] = row.iterations;
  out["group"] = report::or_null(row.group);
  out["over_ranks"] = {{"min_us", row.min_us}, {"mean_us", row.mean_us}, {"max_us", row.max_us}};
  out["latency"] = row.latency ? write_mpi_latency(*row.latency, row.mean_us) : json_tree();
  json_tree& bandwidth = out["bandwidth"];
  if (row.messages_per_s) {
    bandwidth["bytes_per_s"] = report::or_null(row.bytes_per_s);
    bandwidth["messages_per_s"] = *row.messages_per_s;
  }
  json_tree& overlap = out["overlap"];
  if (row.overall_us) {
    overlap["overall_us"] = *row.overall_us;
    overlap["pure_us"] = row.pure_us;
    overlap["compute_us"] = report::or_null(row.compute_us);
    overlap["percent"] = report::or_null(row.overlap_percent);
  }
  out["intact"] = report::or_null(row.intact);
  return out;
}

json_tree write_mpi_table(const mpi_result::table& table, std::string_view status) {
  json_tree out;
  out["test"] = table.test;
  out["variant"] = report::null_if_unset(table.variant);
  out["status"] = status;
  for (const auto& [key, option] : table.options) {
    out["options"][std::string(key)] =
        std::visit([](const auto& value) { return json_tree(value); }, option);
  }
  json_tree& rows = out["rows"] = json_tree::array();
  for (const mpi_row& row : table.rows) rows.push_back(write_mpi_row(row));
  return out;
}

/// A table that is missing or unfinished takes its outcome from the whole run.
void take_outcome_of_run(const json_node& document, saved_test& test) {
  const run_status status = status_in(document);
  test.outcome = status == run_status::unsupported ? verdict::skip : verdict::fail;
  if (status == run_status::unfinished) {
    test.status = static_cast<int>(failure::run_failed);
    test.reason = "it did not finish";
    return;
  }
  if (status != run_status::failed && status != run_status::unsupported)
    document["status"].throw_expected("that of a run with a table missing or unfinished");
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

std::string as_json(const mpi_result& run, const report::outcome& end) {
  utsname system{};
  ::uname(&system);
  json_tree out = report::envelope("mpi", end);
  out["ranks"] = run.ranks;
  out["tests"] = run.tests;
  json_tree& local = out["local"];
  local["host"] = std::string_view(system.nodename);
  local["kernel"] = std::string_view(system.release);
  local["verbench"] = version;
  local["mpi"] = run.mpi_library;
  local["mpi_thread_level"] = report::null_if_unset(run.thread_level);

  // Only the last table can have failed or be unfinished.
  std::string_view last_status = end.problem == nullptr ? "ok" : "failed";
  if (!end.status.empty()) last_status = end.status;
  json_tree& tables = out["tables"] = json_tree::array();
  for (const mpi_result::table& table : run.tables)
    tables.push_back(write_mpi_table(table, &table == &run.tables.back() ? last_status : "ok"));
  return report::dump(out);
}

std::vector<saved_test> read_mpi_tests(const json_node& document) {
  std::vector<saved_test> tests;
  document["tables"].each([&](const json_node& table) {
    saved_test test = named_test(table["test"].text(), table["variant"].text_or_empty());
    test.options = table["options"].members_as_text();
    table["rows"].each(
        [&](const json_node& row) { test.measurements.push_back(read_measurement(row)); });
    mark_shared_connection(test.measurements);
    if (table["status"].text() != "ok") take_outcome_of_run(document, test);
    tests.push_back(std::move(test));
  });
  if (tests.empty()) {
    document["tests"].each([&](const json_node& name) {
      take_outcome_of_run(document, tests.emplace_back(named_test(name.text(), "")));
    });
  }
  if (tests.empty()) document["tests"].throw_expected("a list of at least one test");
  make_names_unique(tests);
  return tests;
}

}  // namespace verbench::tools::results
