
// Judges one round of a row by what its processes did.

#include <algorithm>

#include <fmt/format.h>

#include "common/output.hpp"
#include "rails/balance.hpp"
#include "results/json/suite.hpp"
#include "results/read.hpp"
#include "suite/hosts.hpp"

namespace verbench::tools::suite {
namespace {

using std::chrono::steady_clock;

/// Adds the JSON that a row's process wrote to `result.runs`, and returns it as read. JSON that
/// would make the suite's own file unreadable is dropped, and fails a command that had passed.
std::optional<results::saved_result> add_run(process_result& found, row_result& result,
                                             bool brief) {
  if (found.json.empty()) return std::nullopt;
  const std::string source(json_placeholder);
  try {
    results::saved_result saved = results::read_text(found.json, source);
    const auto run = results::parse_json(found.json);
    if (result.kind == row_kind::command) {
      suite_result probe;
      probe.name = result.name;
      probe.rows.push_back({.name = result.name, .command = result.command, .runs = {run}});
      results::read_text(results::as_json(probe), source);
    }
    result.runs.push_back(brief ? results::without_series(*run) : run);
    return saved;
  } catch (const error& problem) {
    if (found.status == 0) {
      found.status = static_cast<int>(failure::run_failed);
      found.reason = to_printable(problem.cause());
    }
    return std::nullopt;
  }
}

/// On several NICs, the limits hold for each of them and not for their sum.
std::optional<std::string> missed_limits(const planned_row& row, const results::saved_result& saved,
                                         const std::string& json) {
  if (saved.tests.size() == 1) return first_missed_limit(row.limits, saved.tests[0].measurements);
  std::optional<std::string> misses;
  const auto run = results::parse_json(json);
  for (const auto& [nic, test] : results::read_nic_tests(results::json_node(*run))) {
    if (const std::optional<std::string> miss = first_missed_limit(row.limits, test.measurements))
      misses = fmt::format("{}{}: {}", misses ? *misses + ", and " : "", to_printable(nic), *miss);
  }
  return misses;
}

/// Exit code 0 is a pass only if the result is finished, has figures and meets the limits.
void check_result(const planned_row& row, const std::optional<results::saved_result>& saved,
                  process_result& found) {
  const auto fail_as = [&](failure kind, std::string reason) {
    found.status = static_cast<int>(kind);
    found.reason = std::move(reason);
  };
  if (saved && !saved->finished) return fail_as(failure::run_failed, "its result is unfinished");
  if (!row.is_benchmark()) return;
  if (!saved) return fail_as(failure::run_failed, "it left no result");
  const std::vector<results::measurement>& measured = saved->tests.at(0).measurements;
  const auto empty_row = std::ranges::find_if_not(measured, &results::measurement::has_figure);
  if (std::optional<std::string> miss = missed_limits(row, *saved, found.json)) {
    fail_as(failure::missed_limit, std::move(*miss));
  } else if (measured.empty()) {
    fail_as(failure::run_failed, "it measured nothing");
  } else if (empty_row != measured.end()) {
    fail_as(failure::run_failed,
            fmt::format("it has no figure at {} bytes", empty_row->size_bytes));
  }
}

bool applies_to(const known_issue& issue, const results::facts& end) {
  return std::ranges::all_of(issue.where, [&](const auto& condition) {
    return std::ranges::any_of(end, [&](const auto& fact) {
      return fact.first == condition.first && matches(condition.second, fact.second);
    });
  });
}

/// A teardown passes only if there was something to take down, and keeps its first failure.
void run_teardown(const suite_run& run, std::size_t index, row_result& result) {
  const std::vector<row_result>& done = run.so_far.rows;
  const std::vector<std::size_t>& owners = run.planned.rows[index].owners;
  const bool all_skipped = std::ranges::all_of(owners, [&](std::size_t owner) {
    // After an early end, the rows that did not run are missing.
    const auto found = std::ranges::find(done, run.planned.rows[owner].name, &row_result::name);
    return found != done.end() && found->status == results::exit_skipped;
  });
  const bool is_armed = run.hosts.is_armed(index);
  if (!is_armed && result.rounds != 0) return;
  process_result found = is_armed ? run.hosts.run_teardown(index) : process_result{};
  if (result.failed()) return;
  if (found.status == 0 && (all_skipped || !is_armed))
    found = {results::exit_skipped, is_armed ? "its test was skipped" : "nothing was set up",
             found.output};
  result.status = found.status;
  result.reason = std::move(found.reason);
  result.output = std::move(found.output);
}

/// Without this, a row that passes would seem to have no slow NIC.
void note_uncompared_nics(const std::string& row_name, std::string_view output) {
  const std::size_t start = output.find(nics_not_compared);
  if (start == std::string_view::npos) return;
  output.remove_prefix(start);
  say(program_name, fmt::format("{}: {}", row_name, output.substr(0, output.find('\n'))));
}

/// Runs the row, and judges all that does not depend on another row. Returns the run's result.
std::optional<results::saved_result> run_and_check(const suite_run& run, std::size_t index,
                                                   row_result& result) {
  const planned_row& row = run.planned.rows[index];
  if (row.kind == row_kind::teardown) {
    run_teardown(run, index, result);
    return std::nullopt;
  }
  process_result found = run_processes(run, index, result.command);
  std::optional<results::saved_result> saved = add_run(found, result, run.so_far.for_bug_report);
  if (found.status == 0) check_result(row, saved, found);
  if (row.is_benchmark() && result.rounds == 0) note_uncompared_nics(result.name, found.output);
  if (row.is_benchmark() && (found.status == 0 || found.status == results::exit_skipped)) {
    if (std::optional<std::string> unchecked = unchecked_counter_limit(row, found.output)) {
      found.status = static_cast<int>(failure::missed_limit);
      found.reason = std::move(*unchecked);
    }
  }
  if (found.status == static_cast<int>(failure::bad_usage) &&
      std::ranges::any_of(row.skip_if.refusals,
                          [&](const std::string& each) { return matches(each, found.reason); }))
    found.status = results::exit_skipped;
  if (found.status == results::exit_skipped && result.rounds != 0) {
    found.status = static_cast<int>(failure::run_failed);
    found.reason =
        fmt::format("it ran, but round {} could not: {}", result.rounds + 1, found.reason);
  }
  // For a skip, drop the advice that follows the cause.
  if (found.status == results::exit_skipped && row.is_benchmark())
    found.reason.erase(std::min(found.reason.find("; "), found.reason.size()));

  result.status = found.status;
  result.reason = std::move(found.reason);
  result.output = std::move(found.output);
  return saved;
}

/// Judges a row that has passed by its relative limits. A burst of load during either run shifts a
/// ratio, so after a miss both rows run again, and the row keeps its last run.
void check_ratios(const suite_run& run, std::size_t index, row_result& result) {
  const plan& rows = run.planned;
  constexpr int attempts = 3;
  const planned_row& row = rows.rows[index];
  const auto first_row = std::ranges::find_if(rows.rows, [&](const planned_row& each) {
    return each.compared && each.compared->is_first && each.compared->group == row.compared->group;
  });
  const auto first_index = static_cast<std::size_t>(first_row - rows.rows.begin());
  // `exclude` may have left the first row out.
  row_result first = first_index < index
                         ? run.so_far.rows[first_index]
                         : row_result{row.compared->group, row.kind, {}, results::exit_skipped};
  for (int attempt = 1; result.status == 0; ++attempt) {
    std::optional<std::string> miss = first_missed_ratio(row.limits, result, first);
    if (!miss) return;
    if (attempt == attempts || first.status != 0) {
      result.status = static_cast<int>(failure::missed_limit);
      result.reason =
          attempt == 1 ? *miss : fmt::format("in attempt {} of {}, {}", attempt, attempts, *miss);
      return;
    }
    result.runs.pop_back();
    run_and_check(run, first_index, first);
    run_and_check(run, index, result);
  }
}

}  // namespace

void run_round(const suite_run& run, std::size_t index, row_result& result) {
  const plan& rows = run.planned;
  const suite_result& suite = run.so_far;
  const planned_row& row = rows.rows[index];
  const auto began = steady_clock::now();
  const std::optional<results::saved_result> saved = run_and_check(run, index, result);
  if (row.compared && !row.compared->is_first) check_ratios(run, index, result);
  ++result.rounds;
  result.duration += steady_clock::now() - began;

  results::facts local = results::facts_of(suite.local);
  results::facts peer = results::facts_of(suite.peer.value_or(suite.local));
  // On a host with several devices, only the run knows which device it used.
  if (saved && row.is_benchmark()) {
    if (!saved->local.empty()) local = saved->local;
    if (!saved->peer.empty()) peer = saved->peer;
  }
  const auto known = std::ranges::find_if(rows.known_issues, [&](const known_issue& issue) {
    const bool failure_matches =
        !result.failed() || (issue.status.value_or(result.status) == result.status &&
                             matches(issue.message, result.reason));
    return failure_matches && issue.file.value_or(row.file) == row.file &&
           (matches(issue.test, row.name) || matches(issue.test, row.own_name)) &&
           (applies_to(issue, local) || applies_to(issue, peer));
  });
  result.known_issue = known != rows.known_issues.end() ? known->reason : "";
}

}  // namespace verbench::tools::suite
