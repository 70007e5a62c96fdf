
#include <fnmatch.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/child.hpp"
#include "common/command_line.hpp"
#include "common/launcher.hpp"
#include "remote/gpus.hpp"
#include "remote/requests.hpp"
#include "results/json/suite.hpp"
#include "results/read.hpp"
#include "suite/arguments.hpp"

namespace verbench::tools::suite {
namespace {

using namespace std::chrono_literals;
using results::exit_not_found;
using results::exit_skipped;
using results::exit_timed_out;
using std::chrono::steady_clock;

constexpr std::size_t kept_output_bytes = 8192;
constexpr std::size_t max_reason_length = 800;

struct process_result {
  int status = 0;
  std::string reason{};
  std::string output{};
  std::string json{};
};

/// Leaves out the middle of a long line, between words, because a message ends with its remedy.
std::string shortened(std::string_view line) {
  if (line.size() <= max_reason_length) return std::string(line);
  const std::string_view start = line.substr(0, max_reason_length / 2);
  const std::string_view end = line.substr(line.size() - start.size());
  return fmt::format("{} ... {}", start.substr(0, start.rfind(' ')), end.substr(end.find(' ') + 1));
}

/// The last line that starts with a word of the command, as in "ping: unknown host", or else the
/// last line that is not blank. A launcher prints its own lines after its program's error.
std::string reason_in(std::string_view output, std::span<const std::string> command) {
  std::string_view last;
  std::string_view last_prefixed;
  for (const flag_value& part : flag_value{"", output}.split('\n')) {
    const std::string_view line = part.value.substr(0, part.value.find_last_not_of(" \t\r") + 1);
    const auto is_prefixed_by = [&](const std::filesystem::path& word) {
      return line.starts_with(word.filename().string() + ": ");
    };
    if (!line.empty()) last = line;
    if (std::ranges::any_of(command, is_prefixed_by) &&
        line.find(ended_by_launcher) == std::string_view::npos)
      last_prefixed = line;
  }
  if (last.empty()) return "it printed nothing";
  return to_printable(shortened(last_prefixed.empty() ? last : last_prefixed));
}

/// The status is what a shell would give for the command under timeout(1).
process_result run_process(child::arguments what, std::chrono::seconds timeout,
                           const std::stop_token& stop) {
  what.kept_bytes = kept_output_bytes;
  std::optional<child> running;
  try {
    running.emplace(what);
  } catch (const error& problem) {
    return {exit_not_found, to_printable(problem.what())};
  }
  const std::optional<int> status = running->wait(steady_clock::now() + timeout, stop);
  if (!status) running->end();
  detail::throw_if_stopped(stop);

  const std::string out = running->out();
  const std::string err = running->err();
  process_result found{0, {}, out + err, running->side_output()};
  if (!status) {
    found.status = exit_timed_out;
    found.reason = fmt::format("it did not end in {} s", timeout.count());
  } else if (WIFSIGNALED(*status)) {
    found.status = 128 + WTERMSIG(*status);
    found.reason = fmt::format("it died of signal {}", WTERMSIG(*status));
  } else if (*status != 0) {
    found.status = WEXITSTATUS(*status);
    found.reason = reason_in(err.empty() ? out : err, what.command);
  }
  return found;
}

/// Returns the row's result if `skip_if` keeps it from running. A `command_fails` that hangs or
/// cannot start fails the row.
std::optional<process_result> check_skip_conditions(const planned_row& row, const arguments& args,
                                                    const host& local) {
  if (const auto reason = reason_to_skip(row, args, local))
    return process_result{exit_skipped, to_printable(*reason)};
  const std::vector<std::string>& probe = row.skip_if.failing_command;
  if (probe.empty()) return std::nullopt;
  process_result found = run_process({probe}, row.timeout, args.link.opts.stop);
  if (found.status == 0) return std::nullopt;
  if (found.status == exit_not_found) return found;
  const bool hung = found.status == exit_timed_out;
  found.reason =
      to_printable(fmt::format("'{}' {}", fmt::join(probe, " "), hung ? "did not end" : "fails"));
  found.status = hung ? exit_timed_out : exit_skipped;
  found.json.clear();
  return found;
}

/// Runs this executable under the benchmark's name. A busy server is retried for up to the row's
/// timeout, and the run itself then gets the full timeout, and `extra_time`.
process_result run_benchmark(const planned_row& row, std::vector<std::string> command,
                             std::chrono::seconds extra_time, const std::stop_token& stop) {
  const std::string prefix = command.front() + ": ";
  if (row.is_benchmark())
    command.insert(command.end(), {"--strict", fmt::format("--json={}", child::side_file)});
  for (const auto retry_until = steady_clock::now() + row.timeout;;) {
    process_result found = run_process({command, "/proc/self/exe"}, row.timeout + extra_time, stop);
    if (found.reason.starts_with(prefix)) found.reason.erase(0, prefix.size());
    if (!found.reason.starts_with(busy_server)) return found;
    if (steady_clock::now() >= retry_until) return {exit_timed_out, found.reason, found.output, {}};
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

/// Only a command that has the {json} placeholder can leave a result.
process_result run_command(const row_result& result, std::chrono::seconds timeout,
                           const std::stop_token& stop) {
  process_result found =
      run_process({.command = result.command, .side_file_mark = json_placeholder}, timeout, stop);
  const auto has_placeholder = [](const std::string& word) {
    return word.find(json_placeholder) != std::string::npos;
  };
  if (std::ranges::none_of(result.command, has_placeholder)) found.json.clear();
  return found;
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

bool matches(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool applies_to(const known_issue& issue, const results::facts& end) {
  return std::ranges::all_of(issue.where, [&](const auto& condition) {
    return std::ranges::any_of(end, [&](const auto& fact) {
      return fact.first == condition.first && matches(condition.second, fact.second);
    });
  });
}

process_result run_row(const planned_row& row, const arguments& args, const suite_result& suite,
                       const row_result& result) {
  if (std::optional<process_result> early = check_skip_conditions(row, args, suite.local))
    return std::move(*early);
  const std::stop_token& stop = args.link.opts.stop;
  process_result found;
  if (row.memory == row_memory::gpu && args.lack_of_gpu) {
    found = {static_cast<int>(args.lack_of_gpu->kind()), to_printable(args.lack_of_gpu->what())};
  } else if (row.kind == row_kind::command) {
    found = run_command(result, row.timeout, stop);
  } else {
    const bool starts_gpu = args.uses_gpu(row) || args.peer_uses_gpu(row);
    found = run_benchmark(row, result.command, starts_gpu ? gpu_start_allowance({}) : 0s, stop);
  }
  if (found.status == exit_skipped && row.required)
    found.status = static_cast<int>(failure::run_failed);
  return found;
}

/// Runs the row, and judges all that does not depend on another row. Returns the run's result.
std::optional<results::saved_result> run_and_check(const planned_row& row, const arguments& args,
                                                   const suite_result& suite, row_result& result) {
  process_result found = run_row(row, args, suite, result);
  std::optional<results::saved_result> saved = add_run(found, result, suite.for_bug_report);
  if (found.status == 0) check_result(row, saved, found);
  if (found.status == static_cast<int>(failure::bad_usage) && row.skip_if.refusal &&
      matches(*row.skip_if.refusal, found.reason))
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
void check_ratios(const plan& rows, std::size_t index, const arguments& args,
                  const suite_result& suite, row_result& result) {
  constexpr int attempts = 3;
  const planned_row& row = rows.rows[index];
  const auto first_row = std::ranges::find_if(rows.rows, [&](const planned_row& each) {
    return each.compared && each.compared->is_first && each.compared->group == row.compared->group;
  });
  const auto first_index = static_cast<std::size_t>(first_row - rows.rows.begin());
  // `exclude` may have left the first row out.
  row_result first = first_index < index
                         ? suite.rows[first_index]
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
    run_and_check(*first_row, args, suite, first);
    run_and_check(row, args, suite, result);
  }
}

}  // namespace

void run_round(const plan& rows, std::size_t index, const arguments& args,
               const suite_result& suite, row_result& result) {
  const planned_row& row = rows.rows[index];
  const auto began = steady_clock::now();
  const std::optional<results::saved_result> saved = run_and_check(row, args, suite, result);
  if (row.compared && !row.compared->is_first) check_ratios(rows, index, args, suite, result);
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
