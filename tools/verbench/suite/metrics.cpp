// A suite's result as Prometheus metrics. docs/prometheus.md lists them.

#include <algorithm>
#include <array>

#include "results/json/mpi.hpp"
#include "results/stats/median.hpp"
#include "suite/output.hpp"

namespace verbench::tools::suite {
namespace {

using results::figure;

struct figure_metric {
  figure which;
  std::string_view name;
  std::string_view help;
  double per_base_unit = 1;
  std::string_view statistic{};
};

constexpr std::string_view latency_help = "Latency of a test, as the median of its rounds.";

constexpr auto figure_metrics = std::to_array<figure_metric>({
    {figure::bytes_per_s, "test_bandwidth_bytes_per_second",
     "Average bandwidth of a test, as the median of its rounds."},
    {figure::messages_per_s, "test_messages_per_second",
     "Message rate of a test, as the median of its rounds."},
    {figure::share_of_line_rate, "test_line_rate_ratio",
     "Bandwidth of a test as a share of the line rate, as the median of its rounds."},
    {figure::median_us, "test_latency_seconds", latency_help, 1e6, "median"},
    {figure::mean_us, "test_latency_seconds", latency_help, 1e6, "mean"},
    {figure::p99_us, "test_latency_seconds", latency_help, 1e6, "p99"},
    {figure::p99_9_us, "test_latency_seconds", latency_help, 1e6, "p99.9"},
    {figure::max_us, "test_latency_seconds", latency_help, 1e6, "max"},
});

/// The measurements of all rounds, by their labels.
using labelled_rounds = std::map<prometheus_file::labels, std::vector<results::measurement>>;

void add_rounds(const results::saved_test& test, const prometheus_file::labels& of,
                labelled_rounds& into) {
  for (const results::measurement& each : test.measurements) {
    prometheus_file::labels sized = of;
    sized.emplace_back("size", std::to_string(each.size_bytes));
    into[sized].push_back(each);
  }
}

labelled_rounds rounds_of(const row_result& row) {
  labelled_rounds found;
  const auto add_nic = [&](const results::json_node& run) {
    const results::json_node end = run["local"];
    if (!end) return;  // The run failed before it had a port.
    add_rounds(results::read_benchmark_test(run),
               {{"test", row.name},
                {"device", end["device"].text()},
                {"port", std::to_string(end["port"].integer())}},
               found);
  };
  for (const auto& tree : row.runs) {
    const results::json_node run(*tree);
    if (run["kind"].text_or_empty() == "mpi") {
      for (const results::saved_test& table : results::read_mpi_tests(run))
        add_rounds(table, {{"test", row.name}, {"table", table.name}}, found);
    } else if (run["nics"]) {
      run["nics"].each(add_nic);  // Without their sum, which sum() in a query would count twice.
    } else {
      add_nic(run);
    }
  }
  return found;
}

void add_figures(const row_result& row, prometheus_file& file) {
  for (const auto& [of, rounds] : rounds_of(row)) {
    for (const figure_metric& metric : figure_metrics) {
      std::vector<double> values;
      for (const results::measurement& round : rounds) {
        if (const std::optional<double> value = round[metric.which]) values.push_back(*value);
      }
      const std::optional<double> median = results::median_of(values);
      if (!median) continue;
      prometheus_file::labels all = of;
      all.emplace_back("statistic", metric.statistic);
      file.gauge(metric.name, metric.help, all, *median / metric.per_base_unit);
    }
  }
}

std::string_view result_label(const row_result& row) {
  if (row.failed()) return row.fails_the_suite() ? "failed" : "known_issue";
  return row.status == 0 ? "passed" : "skipped";
}

}  // namespace

void add_metrics(const suite_result& suite, prometheus_file& file) {
  if (!file.has_path()) return;
  file.gauge("info", "Always 1. The labels name the suite and the server's host.",
             {{"suite", suite.name},
              {"peer", suite.peer ? suite.peer->name : ""},
              {"software", suite.local.software ? "true" : ""}},
             1);
  const std::chrono::duration<double> taken = std::chrono::system_clock::now() - suite.started;
  file.gauge("duration_seconds", "How long the suite ran.", {}, taken.count());
  const auto count = [&](std::string_view result, auto rows) {
    file.gauge("tests", "The number of tests with each result.", {{"result", std::string(result)}},
               static_cast<double>(rows));
  };
  for (const std::string_view result : {"passed", "failed", "known_issue", "skipped"})
    count(result, std::ranges::count(suite.rows, result, result_label));
  count("not_run", suite.planned_rows - suite.rows.size());

  for (const row_result& row : suite.rows) {
    const prometheus_file::labels of{{"test", row.name}};
    file.gauge("test_failed", "1 if a test failed and no known issue covers it, and otherwise 0.",
               of, row.fails_the_suite() ? 1 : 0);
    file.gauge("test_exit_code", "Exit code of a test: 0 passed, 77 skipped, 124 timed out.", of,
               row.status);
    file.gauge("test_duration_seconds", "How long a test ran, over all its rounds.", of,
               row.duration.count());
    add_figures(row, file);
  }
}

}  // namespace verbench::tools::suite
