// verbench suite: runs the rows of a suite file, and gives one verdict.

#include "results/json/suite.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bench/progress.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/result_saver.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"
#include "results/read.hpp"
#include "subcommands.hpp"
#include "suite/agent/agent.hpp"
#include "suite/arguments.hpp"
#include "suite/hosts.hpp"
#include "suite/output.hpp"
#include "suite/plan.hpp"
#include "suite/prepare.hpp"

namespace verbench::tools {
namespace suite {
namespace {

/// Throws unless the suite passes with the rows so far.
void throw_if_failed(const suite_result& done) {
  const auto failures = std::ranges::count_if(done.rows, &row_result::fails_the_suite);
  if (failures == 0 && done.tested_nothing())
    throw_failure("no test ran, so nothing has been shown to work");
  if (failures == 0) return;
  const bool all_ran = std::ranges::all_of(done.rows, [](const row_result& row) {
    return !row.fails_the_suite() || row.missed_a_limit();
  });
  throw error(all_ran ? failure::missed_limit : failure::run_failed,
              fmt::format("{} of {} rows {}", failures, done.rows.size(),
                          all_ran ? "missed a limit" : "failed"));
}

/// The contents of an output file before the suite began.
class file_backup {
 public:
  explicit file_backup(const std::optional<std::string>& path) {
    if (!path || is_stream(*path)) return;
    path_ = std::filesystem::weakly_canonical(*path);
    if (std::ifstream file{path_})
      text_.emplace(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }

  void restore() const {
    if (text_) {
      write_whole_file(path_, *text_);
    } else if (std::error_code absent; !path_.empty()) {
      std::filesystem::remove(path_, absent);
    }
  }

 private:
  std::filesystem::path path_;
  std::optional<std::string> text_;
};

class suite_runner {
 public:
  suite_runner(arguments args, std::vector<suite_file> files, plan checked_plan)
      : args_(std::move(args)), files_(std::move(files)), plan_(std::move(checked_plan)) {
    if (args_.baseline_path) baseline_ = results::read_inputs({&*args_.baseline_path, 1}).front();
    if (baseline_ && baseline_->fabric) {
      throw_usage(fmt::format("--baseline '{}' is a fabric result", baseline_->source),
                  "name a suite's or a benchmark's");
    }
    result_.name = plan_.name;
    result_.started = process_start;
    result_.planned_rows = plan_.rows.size();
    result_.rounds = args_.rounds;
    result_.loopback = args_.link.loopback;
    result_.for_bug_report = plan_.bug_report.has_value();
  }

  void run(prometheus_file& metrics) {
    const file_backup earlier_json(args_.json_path);
    const file_backup earlier_junit(args_.junit_path);
    try {
      save();  // From here on, an earlier run's result cannot pass for this one's.
      plan_ = prepare(files_, plan_, args_, hosts_, result_);
      result_.planned_rows = plan_.rows.size();
      save();
      print(heading(result_));
      for (std::uint32_t round = 1; round <= args_.rounds; ++round) run_round_of(round);
      if (ports_differ_) print("The runs used these ports:\n" + host_lines(result_));
      result_.compared = compare_rows(plan_, result_);
      print(side_by_side_lines(result_));
      if (result_.for_bug_report) print(skipped_by_reason(result_));
      print(summary(result_));
      finish();
    } catch (const error& problem) {
      progress_.end();
      tear_down_what_is_left();
      // A usage error before the first row must not replace an earlier result.
      if (problem.kind() == failure::bad_usage && result_.rows.empty()) {
        earlier_json.restore();
        earlier_junit.restore();
        throw;
      }
      const bool stopped = args_.link.opts.stop.stop_requested();
      result_.progress = stopped ? suite_result::state::interrupted : suite_result::state::finished;
      result_.problem = problem;
      save_at_end(metrics);
      throw;
    }
    save_at_end(metrics);
  }

 private:
  /// Each round runs all rows, so that a period of load on the host does not affect only one row.
  void run_round_of(std::uint32_t round) {
    for (std::size_t i = 0; i < plan_.rows.size(); ++i) {
      const planned_row& row = plan_.rows[i];
      row_result result = result_so_far(i);
      const bool is_due = result.status == 0 || hosts_.is_armed(i);
      if (is_due) {
        progress_.begin(
            fmt::format("{}: {}, row {} of {}", program_name, row.name, i + 1, plan_.rows.size()));
        run_round({plan_, args_, result_, hosts_}, i, result);
        progress_.end();
        record(result);
        if (row.kind == row_kind::benchmark && row.device.empty() && result.status == 0 &&
            !std::exchange(knows_ports_, true))
          ports_differ_ = results::update_ports(*result.runs.at(0), result_);
        save();
      }
      if (round == args_.rounds) print(line_of(result));
      // Stop if the server is gone, because every remaining row would time out.
      hosts_.throw_if_lost();
      detail::throw_if_stopped(args_.link.opts.stop);
      if (is_due && result.failed() && row.is_benchmark() && args_.link.host)
        find_server(args_.link);
    }
    if (round != args_.rounds)
      say(program_name, fmt::format("round {} of {} is done", round, args_.rounds));
  }

  [[nodiscard]] row_result result_so_far(std::size_t index) const {
    const planned_row& row = plan_.rows[index];
    const auto earlier = std::ranges::find(result_.rows, row.name, &row_result::name);
    if (earlier != result_.rows.end()) return *earlier;
    return {.name = row.name, .kind = row.kind, .command = args_.command_for(row), .on = row.on};
  }

  void record(const row_result& result) {
    const auto earlier = std::ranges::find(result_.rows, result.name, &row_result::name);
    (earlier != result_.rows.end() ? *earlier : result_.rows.emplace_back()) = result;
  }

  /// For a suite that ends early. Nothing is printed until all have run, since Ctrl-C may have
  /// ended the reader of a pipe too.
  void tear_down_what_is_left() {
    const std::vector<std::size_t> left = hosts_.armed_rows();
    if (left.empty()) return;
    say(program_name, "running the teardown before ending");
    std::string lines;
    for (const std::size_t i : left) {
      row_result result = result_so_far(i);
      run_round({plan_, args_, result_, hosts_}, i, result);
      record(result);
      lines += line_of(result);
    }
    try {
      print(lines);
    } catch (const error& problem) {
      say(program_name, problem.cause());
    }
  }

  /// The tests that --only has left out are not missing from this run.
  void narrow_baseline_to(const results::saved_result& now) {
    if (args_.only.empty() || baseline_->kind != results::origin::suite) return;
    std::erase_if(baseline_->tests, [&](const results::saved_test& test) {
      return !is_chosen_by(args_.only, test.name) &&
             std::ranges::count(now.tests, test.name, &results::saved_test::name) == 0;
    });
  }

  void finish() {
    result_.progress = suite_result::state::finished;
    results::comparison_outcome found;
    if (baseline_) {
      try {
        const results::saved_result now = results::read_text(results::as_json(result_), "this run");
        narrow_baseline_to(now);
        found = results::compare_results(*baseline_, now, args_.criteria);
        print('\n' + found.text);
      } catch (const error&) {
        throw_if_failed(result_);  // Failures explain why there was nothing to compare.
        throw;
      }
    }
    throw_if_failed(result_);
    if (!found.regressed.empty()) {
      throw error(failure::missed_limit,
                  fmt::format("worse than the baseline: {}", fmt::join(found.regressed, ", ")));
    }
    result_.unclear_rows = found.unclear;
    results::throw_if_unclear(found, args_.criteria);
  }

  void save() const {
    if (args_.json_path) write_file(*args_.json_path, results::as_json);
    if (args_.junit_path) write_file(*args_.junit_path, as_junit);
  }

  void save_at_end(prometheus_file& metrics) const {
    add_metrics(result_, metrics);
    save();
    if (!result_.for_bug_report || !args_.json_path || is_stream(*args_.json_path)) return;
    say(program_name,
        fmt::format("{}; to report a bug, attach {}", counts_line(result_),
                    to_printable(std::filesystem::absolute(*args_.json_path).string())));
  }

  /// A pipe cannot be rewritten, so it gets only the final result.
  void write_file(const std::string& path, std::string (*format)(const suite_result&)) const {
    if (result_.progress != suite_result::state::running || !is_stream(path))
      write_whole_file(path, format(result_));
  }

  arguments args_;
  std::vector<suite_file> files_;
  plan plan_;  ///< Until `prepare`, without the placeholders that need a port.
  suite_hosts hosts_{args_};
  std::optional<results::saved_result> baseline_;
  suite_result result_;
  bool knows_ports_ = false;
  bool ports_differ_ = false;  ///< The runs used other ports than the heading shows.
  progress_line progress_;
};

/// A name that still has a placeholder may match --only once the ports are known, so its row stays.
void choose_rows_before_ports(plan& planned, std::vector<std::string> only) {
  const std::string unresolved = "*{*}*";
  const bool names_are_final = std::ranges::none_of(
      planned.rows, [&](const planned_row& row) { return matches(unresolved, row.name); });
  if (names_are_final) check_patterns(planned, only);
  if (!only.empty()) only.push_back(unresolved);
  planned.rows = schedule(std::move(planned.rows), only);
}

int act_on_arguments(std::span<char*> argv, prometheus_file& metrics) {
  using action = arguments::action;
  arguments args = parse_arguments(argv);
  if (args.wanted == action::help) return 0;
  const std::string& device = args.link.opts.device;
  // Restart before any file is read, because a pipe can be read only once.
  if (args.wanted == action::run || args.wanted == action::agent)
    restart_if_embedded(device, argv.data() - 1);
  extend_path();
  if (args.wanted == action::agent) {
    // The death of its parent is one more signal, which must not cut a teardown short.
    args.link.opts.stop = stop_on_signals(false);
    run_agent(args.link.opts);
    return 0;
  }
  metrics = prometheus_file(args.prometheus_path, "suite");
  if (args.link.loopback && args.link.opts.control_port)
    say(program_name, "-p (--port) has no effect with --loopback, which opens no port");
  std::vector<suite_file> files(args.suites.size());
  std::ranges::transform(args.suites, files.begin(), find_suite);
  // Check the whole files before a device is opened.
  plan checked_plan = read_plan(files, args.static_context());
  choose_rows_before_ports(checked_plan, args.only);
  args.check_against(checked_plan);
  if (args.wanted != action::run) {
    print(args.wanted == action::list ? listing(args, checked_plan) : files.front().text);
    return 0;
  }
  if (checked_plan.bug_report && !args.json_path) args.write_json_to(*checked_plan.bug_report);
  args.link.opts.stop = stop_on_signals();
  suite_runner(args, std::move(files), std::move(checked_plan)).run(metrics);
  return 0;
}

}  // namespace
}  // namespace suite

int run_suite(std::span<char*> argv) {
  return run_with_prometheus("suite", argv, [&](prometheus_file& metrics) {
    return suite::act_on_arguments(argv, metrics);
  });
}

}  // namespace verbench::tools
