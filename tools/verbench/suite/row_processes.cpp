// Starts the processes of one row, unless the row must be skipped.

#include <algorithm>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "remote/gpus.hpp"
#include "remote/requests.hpp"
#include "suite/helpers.hpp"

namespace verbench::tools::suite {
namespace {

using namespace std::chrono_literals;
using results::exit_not_found;
using results::exit_skipped;
using results::exit_timed_out;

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

/// A `command_fails` that hangs or cannot start fails the row.
std::optional<process_result> check_failing_commands(const suite_run& run, const planned_row& row) {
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

/// Returns the row's result if it must not start.
std::optional<process_result> check_skip_conditions(const suite_run& run, const planned_row& row) {
  const int cannot_run = row.required ? static_cast<int>(failure::run_failed) : exit_skipped;
  for (const std::size_t index : row.needs) {
    const row_result& needed = run.so_far.rows.at(index);
    if (needed.status == 0) continue;
    return process_result{needed.failed() ? exit_skipped : cannot_run,
                          fmt::format("it needs '{}', which {}", needed.name,
                                      needed.failed() ? "failed" : "was skipped")};
  }
  if (row.skip_if.in_loopback && run.args.link.loopback)
    return process_result{exit_skipped, "it needs two hosts"};
  for (const auto& [end, rule] : row.skip_if.of_hosts) {
    const std::string reason = host_reason_to_skip(run, row, end, rule);
    if (!reason.empty()) return process_result{exit_skipped, to_printable(reason)};
  }
  if (row.changes && !run.args.allow_changes)
    return process_result{exit_skipped, "it needs --allow-changes"};
  if (!row.lack.empty()) return process_result{cannot_run, row.lack};
  return check_failing_commands(run, row);
}

/// Runs this executable under the benchmark's name. A busy server is retried for up to the row's
/// timeout, and the run itself then gets the full timeout, and `extra_time`.
process_result run_benchmark(const planned_row& row, std::vector<std::string> command,
                             std::chrono::seconds extra_time, const std::stop_token& stop) {
  command.insert(command.end(), {"--strict", fmt::format("--json={}", child::side_file)});
  const invocation what{
      .words = command, .timeout = row.timeout + extra_time, .is_own_program = true};
  for (const auto retry_until = detail::after(row.timeout);;) {
    process_result found = run_process(what, stop);
    if (!found.reason.starts_with(busy_server)) return found;
    if (detail::expired(retry_until)) return {exit_timed_out, found.reason, found.output, {}};
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

process_result run_test(const suite_run& run, const planned_row& row,
                        const std::vector<std::string>& command) {
  const arguments& args = run.args;
  const std::stop_token& stop = args.link.opts.stop;
  if (row.kind == row_kind::command)
    return run.hosts.run({row.on, command, row.timeout, row.script, row.has_json_path});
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

}  // namespace

process_result run_processes(const suite_run& run, std::size_t index,
                             const std::vector<std::string>& command) {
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
    found = run_steps(run, row, command);
    // An agent that has lost the suite has taken down what this row needs.
    run.hosts.check_alive();
  } catch (const error& problem) {
    detail::throw_if_stopped(run.args.link.opts.stop);
    add_step_result({static_cast<int>(failure::run_failed), to_printable(problem.what())}, "",
                    found);
  }
  if (found.status == exit_skipped && row.required)
    found.status = static_cast<int>(failure::run_failed);
  return found;
}

}  // namespace verbench::tools::suite
