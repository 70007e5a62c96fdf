
// Runs one round of a row, and judges it.

#include <algorithm>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "remote/gpus.hpp"
#include "remote/requests.hpp"
#include "results/json/suite.hpp"
#include "results/read.hpp"
#include "suite/helpers.hpp"

namespace verbench::tools::suite {
namespace {

using namespace std::chrono_literals;
using results::exit_not_found;
using results::exit_skipped;
using results::exit_timed_out;
using std::chrono::steady_clock;

/// The first of a host's conditions that holds.
std::string host_reason_to_skip(const suite_run& run, const planned_row& row, role end,
                                const host_conditions& rule) {
  if (end == role::server && run.args.link.host) {
    agent_connection& server = run.hosts.agent(end);
    const std::string reason =
        server.unmet(rule, run.planned.server.device, run.planned.server.device_port);
    return reason.empty() ? "" : fmt::format("on {}: {}", server.host_name(), reason);
  }
  // Benchmarks choose their own port, which the first of them has shown.
  const host& local = row.is_benchmark() ? run.so_far.local : run.planned.client;
  if (row.device.empty()) return unmet_condition(rule, local.device, local.device_port);
  return unmet_condition(rule, row.device,
                         detail::narrow(run.args.link.opts.device_port).value_or(0));
}

/// The reasons that need no process. Empty if there is none.
std::string reason_to_skip(const suite_run& run, const planned_row& row) {
  for (const std::size_t index : row.needs) {
    const row_result& needed = run.so_far.rows.at(index);
    if (needed.status != 0) {
      return fmt::format("it needs '{}', which {}", needed.name,
                         needed.failed() ? "failed" : "was skipped");
    }
  }
  if (row.skip_if.in_loopback && run.args.link.loopback) return "it needs two hosts";
  for (const auto& [end, rule] : row.skip_if.of_hosts) {
    const std::string reason = host_reason_to_skip(run, row, end, rule);
    if (!reason.empty()) return to_printable(reason);
  }
  if (row.changes && !run.args.allow_changes) return "it needs --allow-changes";
  return row.lack;
}

/// Returns the row's result if it must not start. A `command_fails` that hangs or cannot start
/// fails the row.
std::optional<process_result> check_skip_conditions(const suite_run& run, const planned_row& row) {
  if (std::string reason = reason_to_skip(run, row); !reason.empty())
    return process_result{exit_skipped, std::move(reason)};
  for (const step& probe : row.skip_if.failing_commands) {
    process_result found = run.hosts.run(probe);
    if (found.status == 0) continue;
    if (found.status == exit_not_found) return found;
    const bool hung = found.status == exit_timed_out;
    found.reason = to_printable(fmt::format("'{}' {}{}", fmt::join(probe.words, " "),
                                            hung ? "did not end" : "fails",
                                            probe.on == role::server ? " on the server" : ""));
    found.status = hung ? exit_timed_out : exit_skipped;
    found.json.clear();
    return found;
  }
  return std::nullopt;
}

/// Runs this executable under the benchmark's name. A busy server is retried for up to the row's
/// timeout, and the run itself then gets the full timeout, and `extra_time`.
process_result run_benchmark(const planned_row& row, std::vector<std::string> command,
                             std::chrono::seconds extra_time, const std::stop_token& stop) {
  command.insert(command.end(), {"--strict", fmt::format("--json={}", child::side_file)});
  const invocation what{
      .words = command, .timeout = row.timeout + extra_time, .is_own_program = true};
  for (const auto retry_until = steady_clock::now() + row.timeout;;) {
    process_result found = run_process(what, stop);
    if (!found.reason.starts_with(busy_server)) return found;
    if (steady_clock::now() >= retry_until) return {exit_timed_out, found.reason, found.output, {}};
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

process_result run_test(const suite_run& run, const planned_row& row,
                        const std::vector<std::string>& command) {
  const arguments& args = run.args;
  const std::stop_token& stop = args.link.opts.stop;
  if (row.kind == row_kind::command)
    return run.hosts.run({row.on, command, row.timeout, row.script});
  if (row.kind == row_kind::port_check) {
    const invocation what{.words = command, .timeout = row.timeout, .is_own_program = true};
    if (row.on == role::client) return run_process(what, stop);
    agent_connection& server = run.hosts.agent(row.on);
    return server.finish(server.start(what), stop);
  }
  if (row.memory == row_memory::gpu && args.lack_of_gpu)
    return {static_cast<int>(args.lack_of_gpu->kind()), to_printable(args.lack_of_gpu->what())};
  const bool starts_gpu = args.uses_gpu(row) || args.peer_uses_gpu(row);
  return run_benchmark(row, command, starts_gpu ? gpu_start_allowance({}) : 0s, stop);
}

/// The set-up, the helpers and the test, as far as they succeed.
process_result run_steps(const suite_run& run, const planned_row& row,
                         const std::vector<std::string>& command) {
  process_result all;
  running_helpers helpers(run.hosts, run.args.link.opts.stop);
  for (const step& each : row.steps) {
    if (all.status == 0)
      add_step_result(run.hosts.run(each), is_test(row.kind) ? "set-up" : "", all);
  }
  for (const helper& each : row.helpers) {
    if (all.status == 0) helpers.start(each, all);
  }
  if (all.status == 0 && is_test(row.kind)) {
    process_result found = run_test(run, row, command);
    all.json = std::exchange(found.json, {});
    add_step_result(std::move(found), "", all);
  }
  helpers.end(all);
  return all;
}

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
  if (std::optional<std::string> miss = first_missed_limit(row.limits, measured)) {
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

process_result run_row(const suite_run& run, std::size_t index, const row_result& result) {
  const std::vector<planned_row>& rows = run.planned.rows;
  const planned_row& row = rows[index];
  process_result found;
  try {
    if (std::optional<process_result> early = check_skip_conditions(run, row))
      return std::move(*early);
    // In the order of set-up, since an agent that loses the suite runs the latest first.
    for (std::size_t i = rows.size(); i-- > index;) {
      if (rows[i].changes && !run.args.allow_changes) continue;
      if (std::ranges::count(rows[i].owners, index) != 0) run.hosts.arm_teardown(i, rows[i].steps);
    }
    found = run_steps(run, row, result.command);
  } catch (const error& problem) {
    detail::throw_if_stopped(run.args.link.opts.stop);
    found = {static_cast<int>(failure::run_failed), to_printable(problem.what())};
  }
  if (found.status == exit_skipped && row.required)
    found.status = static_cast<int>(failure::run_failed);
  return found;
}

/// A teardown passes only if there was something to take down, and keeps its first failure.
void run_teardown(const suite_run& run, std::size_t index, row_result& result) {
  const std::vector<row_result>& done = run.so_far.rows;
  const std::vector<std::size_t>& owners = run.planned.rows[index].owners;
  const bool all_skipped = std::ranges::all_of(owners, [&](std::size_t owner) {
    // After an early end, the rows that did not run are missing.
    const auto found = std::ranges::find(done, run.planned.rows[owner].name, &row_result::name);
    return found != done.end() && found->status == exit_skipped;
  });
  const bool is_armed = run.hosts.is_armed(index);
  if (!is_armed && result.rounds != 0) return;
  process_result found = is_armed ? run.hosts.run_teardown(index) : process_result{};
  if (result.failed()) return;
  if (found.status == 0 && (all_skipped || !is_armed))
    found = {exit_skipped, "nothing was set up", found.output};
  result.status = found.status;
  result.reason = std::move(found.reason);
  result.output = std::move(found.output);
}

/// Runs the row, and judges all that does not depend on another row. Returns the run's result.
std::optional<results::saved_result> run_and_check(const suite_run& run, std::size_t index,
                                                   row_result& result) {
  const planned_row& row = run.planned.rows[index];
  if (row.kind == row_kind::teardown) {
    run_teardown(run, index, result);
    return std::nullopt;
  }
  process_result found = run_row(run, index, result);
  std::optional<results::saved_result> saved = add_run(found, result, run.so_far.for_bug_report);
  if (found.status == 0) check_result(row, saved, found);
  if (found.status == static_cast<int>(failure::bad_usage) &&
      std::ranges::any_of(row.skip_if.refusals,
                          [&](const std::string& each) { return matches(each, found.reason); }))
    found.status = exit_skipped;
  if (found.status == exit_skipped && result.rounds != 0) {
    found.status = static_cast<int>(failure::run_failed);
    found.reason =
        fmt::format("it ran, but round {} could not: {}", result.rounds + 1, found.reason);
  }
  // For a skip, drop the advice that follows the cause.
  if (found.status == exit_skipped && row.is_benchmark())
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
                         : row_result{row.compared->group, row.kind, {}, exit_skipped};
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
    return failure_matches && matches(issue.test, row.name) &&
           (applies_to(issue, local) || applies_to(issue, peer));
  });
  result.known_issue = known != rows.known_issues.end() ? known->reason : "";
}

}  // namespace verbench::tools::suite
