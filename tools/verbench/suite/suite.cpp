// verbench suite: runs the rows of a suite file, and gives one verdict.

#include "results/json/suite.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/verbs/port.hpp>

#include "bench/progress.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/result_saver.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"
#include "remote/gpus.hpp"
#include "remote/requests.hpp"
#include "results/read.hpp"
#include "subcommands.hpp"
#include "suite/arguments.hpp"
#include "suite/output.hpp"
#include "suite/plan.hpp"

namespace verbench::tools {
namespace suite {
namespace {

/// With --loopback, {host} is the IP address of the local RDMA port, which rdma_cm needs.
placeholders placeholders_for(const arguments& args, const host& local) {
  const std::string peer_address =
      args.link.host ? *args.link.host : ip_address_of(local).value_or("127.0.0.1");
  placeholders known = static_placeholders(args);
  known["host"] = peer_address;
  known["hosts"] = args.link.host ? local.name + ',' + peer_address : "localhost,localhost";
  known["device"] = local.device;
  return known;
}

/// The devices that -d and -i allow, whatever the state of their ports.
std::vector<std::string> devices_for(const options& wanted) {
  std::vector<std::string> names;
  for (const detail::port& each : detail::open_ports(wanted.device)) {
    if (wanted.device_port.value_or(each.number) == each.number)
      names.emplace_back(each.device_name());
  }
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

/// Lets a command find verbench-mpi next to this program, even if that folder is not on PATH.
void add_own_folder_to_path() {
  const char* const path = std::getenv("PATH");
  const std::string own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  ::setenv("PATH", fmt::format("{}:{}", path != nullptr ? path : "/bin:/usr/bin", own).c_str(), 1);
}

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

host find_server(const benchmark_arguments& link) {
  try {
    return query_server(link);
  } catch (const error& problem) {
    if (problem.kind() != failure::run_failed || link.opts.stop.stop_requested()) throw;
    throw_failure(problem.cause(),
                  "see that verbench serve runs there, and check -p and the firewall");
  }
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
  suite_runner(arguments args, suite_file file, const plan& checked_plan)
      : args_(std::move(args)), file_(std::move(file)) {
    if (args_.baseline_path) baseline_ = results::read_inputs({&*args_.baseline_path, 1}).front();
    if (baseline_ && baseline_->fabric) {
      throw_usage(fmt::format("--baseline '{}' is a fabric result", baseline_->source),
                  "name a suite's or a benchmark's");
    }
    result_.name = checked_plan.name;
    result_.started = process_start;
    result_.planned_rows = checked_plan.rows.size();
    result_.rounds = args_.rounds;
    result_.for_bug_report = checked_plan.bug_report.has_value();
  }

  void run() {
    const file_backup earlier_json(args_.json_path);
    const file_backup earlier_junit(args_.junit_path);
    try {
      save();  // From here on, an earlier run's result cannot pass for this one's.
      const plan rows = identify_hosts();
      save();
      print(heading(result_));
      for (std::uint32_t round = 1; round <= args_.rounds; ++round) run_round_of(rows, round);
      if (ports_differ_) print("The runs used these ports:\n" + host_lines(result_));
      result_.compared = compare_rows(rows, result_);
      print(side_by_side_lines(result_));
      if (result_.for_bug_report) print(skipped_by_reason(result_));
      print(summary(result_));
      finish();
    } catch (const error& problem) {
      progress_.end();
      // A usage error before the first row must not replace an earlier result.
      if (problem.kind() == failure::bad_usage && result_.rows.empty()) {
        earlier_json.restore();
        earlier_junit.restore();
        throw;
      }
      const bool stopped = args_.link.opts.stop.stop_requested();
      result_.progress = stopped ? suite_result::state::interrupted : suite_result::state::finished;
      result_.problem = problem;
      save_at_end();
      throw;
    }
    save_at_end();
  }

 private:
  /// Asks the server first, so that a missing server fails once and not after each row's timeout.
  plan identify_hosts() {
    const options& wanted = args_.link.opts;
    result_.local =
        detail::likeliest_port(wanted.device, detail::narrow(wanted.device_port)).identity();
    plan rows = read_plan(file_, placeholders_for(args_, result_.local), devices_for(wanted));
    result_.planned_rows = rows.rows.size();
    if (args_.link.host && std::ranges::any_of(rows.rows, &planned_row::is_benchmark))
      result_.peer = find_server(args_.link);
    if (args_.gpu_flags.empty() &&
        std::ranges::count(rows.rows, row_memory::gpu, &planned_row::memory) != 0)
      find_gpu_vendor();
    return rows;
  }

  void find_gpu_vendor() {
    try {
      args_.gpu_vendor = name(installed_gpu_kind(args_.link.opts));
    } catch (const error& problem) {
      detail::throw_if_stopped(args_.link.opts.stop);
      args_.lack_of_gpu = problem;
    }
  }

  /// Each round runs all rows, so that a period of load on the host does not affect only one row.
  void run_round_of(const plan& rows, std::uint32_t round) {
    for (std::size_t i = 0; i < rows.rows.size(); ++i) {
      const planned_row& row = rows.rows[i];
      row_result result =
          round > 1 ? result_.rows[i] : row_result{row.name, row.kind, args_.command_for(row)};
      const bool is_due = result.status == 0;
      if (is_due) {
        progress_.begin(
            fmt::format("{}: {}, row {} of {}", program_name, row.name, i + 1, rows.rows.size()));
        run_round(rows, i, args_, result_, result);
        progress_.end();
        (round > 1 ? result_.rows[i] : result_.rows.emplace_back()) = result;
        if (row.kind == row_kind::benchmark && row.device.empty() && result.status == 0 &&
            !std::exchange(knows_ports_, true))
          ports_differ_ = results::update_ports(*result.runs.at(0), result_);
        save();
      }
      if (round == args_.rounds) print(line_of(result));
      // Stop if the server is gone, because every remaining row would time out.
      if (is_due && result.failed() && row.is_benchmark() && result_.peer) find_server(args_.link);
    }
    if (round != args_.rounds)
      say(program_name, fmt::format("round {} of {} is done", round, args_.rounds));
  }

  void finish() {
    result_.progress = suite_result::state::finished;
    results::comparison_outcome found;
    if (baseline_) {
      try {
        found = results::compare_results(
            *baseline_, results::read_text(results::as_json(result_), "this run"), args_.criteria);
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

  void save_at_end() const {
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
  suite_file file_;
  std::optional<results::saved_result> baseline_;
  suite_result result_;
  bool knows_ports_ = false;
  bool ports_differ_ = false;  ///< The runs used other ports than the heading shows.
  progress_line progress_;
};

/// Printable ASCII that bash reads back as `word`.
std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string inside;
  for (const char c : word) {
    if (c == '\n') {
      inside += "\\n";
    } else if (c < ' ' || c > '~' || c == '\'' || c == '\\') {
      inside += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      inside += c;
    }
  }
  return fmt::format("{}'{}'", inside == word ? "" : "$", inside);
}

std::string listing(const arguments& args, const plan& checked_plan) {
  std::string text;
  for (const planned_row& row : checked_plan.rows) {
    std::vector<std::string> words = args.command_for(row);
    std::ranges::transform(words, words.begin(), shell_word);
    text += fmt::format("{}\n    {}\n", row.name, fmt::join(words, " "));
  }
  return text;
}

}  // namespace
}  // namespace suite

int run_suite(std::span<char*> argv) {
  using action = suite::arguments::action;
  suite::arguments args = suite::parse_arguments(argv);
  if (args.wanted == action::help) return 0;
  const std::string& device = args.link.opts.device;
  // Restart before any file is read, because a pipe can be read only once.
  if (args.wanted == action::run) restart_if_embedded(device, argv.data() - 1);
  if (args.link.loopback && args.link.opts.control_port)
    say(suite::program_name, "-p (--port) has no effect with --loopback, which opens no port");
  suite::suite_file file = suite::find_suite(args.suite);
  // Check the whole file before a device is opened.
  const suite::plan checked_plan = suite::read_plan(file, suite::static_placeholders(args));
  args.check_memory_flags(checked_plan);
  if (args.wanted != action::run) {
    print(args.wanted == action::list ? suite::listing(args, checked_plan) : file.text);
    return 0;
  }
  if (checked_plan.bug_report && !args.json_path) args.write_json_to(*checked_plan.bug_report);
  suite::add_own_folder_to_path();
  args.link.opts.stop = stop_on_signals();
  suite::suite_runner(args, std::move(file), checked_plan).run();
  return 0;
}

}  // namespace verbench::tools
