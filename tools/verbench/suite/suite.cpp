// verbench suite: runs the rows of a suite file, and gives one verdict.

#include "results/model/suite.hpp"

#include <algorithm>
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
#include <verbench/verbs/rdma_cm.hpp>

#include "bench/progress.hpp"
#include "common/output.hpp"
#include "common/preload.hpp"
#include "common/signals.hpp"
#include "common/whole_file.hpp"
#include "remote/requests.hpp"
#include "results/read.hpp"
#include "subcommands.hpp"
#include "suite/arguments.hpp"
#include "suite/run_row.hpp"
#include "suite/suite_file.hpp"
#include "suite/table.hpp"
#include "suite/text.hpp"

namespace verbench::tools {
namespace suites {
namespace {

/// In loopback the far end is this port, which rdma_cm knows by an address of its own.
placeholders placeholders_for(const order& given, const host& local) {
  std::string far_end = given.link.host.value_or("127.0.0.1");
  for (const detail::rdma_address& own :
       given.link.host ? std::vector<detail::rdma_address>{} : detail::rdma_addresses()) {
    if (own.device != local.device || own.port != local.device_port ||
        detail::is_link_local(own.ip))
      continue;
    far_end = detail::to_text(own.ip);
    break;
  }
  placeholders known = placeholders_before_the_run(given);
  known["host"] = far_end;
  known["hosts"] = given.link.host ? local.name + ',' + far_end : "localhost,localhost";
  known["device"] = local.device;
  return known;
}

/// So that a command finds verbench-mpi beside this program, though that is not on PATH.
void add_own_folder_to_path() {
  const char* const path = std::getenv("PATH");
  const std::string own = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  ::setenv("PATH", fmt::format("{}:{}", path != nullptr ? path : "/bin:/usr/bin", own).c_str(), 1);
}

/// Throws unless the rows, as they stand, are a pass.
void judge(const ledger& done) {
  const auto failures = std::ranges::count_if(done.rows, &entry::fails_the_suite);
  if (failures == 0 && done.tested_nothing())
    throw_failure("no test ran, so nothing has been shown to work");
  if (failures == 0) return;
  const bool all_ran = std::ranges::all_of(
      done.rows, [](const entry& row) { return !row.fails_the_suite() || row.missed_a_limit(); });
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

/// What a result's path held before the suite began.
class earlier_file {
 public:
  explicit earlier_file(const std::optional<std::string>& path) {
    if (!path || is_stream(*path)) return;
    path_ = std::filesystem::weakly_canonical(*path);
    if (std::ifstream file{path_})
      text_.emplace(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }

  void put_back() const {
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

class campaign {
 public:
  campaign(const order& given, suite_file file, const plan& outline)
      : given_(given), file_(std::move(file)) {
    if (given.baseline_path) baseline_ = results::read_file(*given.baseline_path);
    if (baseline_) results::say_notes(*baseline_);
    if (baseline_ && baseline_->fabric) {
      throw_usage(fmt::format("--baseline '{}' is a fabric result", baseline_->source),
                  "name a suite's or a benchmark's");
    }
    ledger_.suite = outline.name;
    ledger_.planned_rows = outline.rows.size();
    ledger_.rounds = given.rounds;
  }

  void run() {
    const earlier_file earlier_json(given_.json_path);
    const earlier_file earlier_junit(given_.junit_path);
    try {
      save();  // Whatever ends the suite from here on, no earlier verdict stands for this run.
      const plan rows = meet_both_ends();
      save();
      print(heading(ledger_));
      for (std::uint32_t round = 1; round <= given_.rounds; ++round) run_round_of(rows, round);
      if (ports_differ_) print("The runs used these ports:\n" + both_ends(ledger_));
      print(summary(ledger_));
      conclude();
    } catch (const error& problem) {
      progress_.end();
      // A mistake that kept it from starting is no result, and must not replace one.
      if (problem.kind() == failure::bad_usage && ledger_.rows.empty()) {
        earlier_json.put_back();
        earlier_junit.put_back();
        throw;
      }
      const bool stopped = given_.link.opts.stop.stop_requested();
      ledger_.progress = stopped ? ledger::state::interrupted : ledger::state::over;
      ledger_.problem = problem;
      save();
      throw;
    }
    save();
  }

 private:
  /// A server that is not there fails the suite once, and not each row after its own long wait.
  plan meet_both_ends() {
    const options& wanted = given_.link.opts;
    ledger_.local =
        detail::likeliest_port(wanted.device, detail::narrow(wanted.device_port)).identity();
    plan rows = read_plan(file_, placeholders_for(given_, ledger_.local));
    if (given_.link.host && std::ranges::any_of(rows.rows, &planned_row::is_benchmark))
      ledger_.peer = find_server(given_.link);
    return rows;
  }

  /// Rounds are interleaved, so that a slow spell of the host does not fall on one row alone.
  void run_round_of(const plan& rows, std::uint32_t round) {
    for (std::size_t i = 0; i < rows.rows.size(); ++i) {
      const planned_row& row = rows.rows[i];
      entry record =
          round > 1 ? ledger_.rows[i] : entry{row.name, row.kind, given_.command_for(row)};
      const bool is_due = record.status == 0;
      if (is_due) {
        progress_.begin(
            fmt::format("{}: {}, row {} of {}", program_name, row.name, i + 1, rows.rows.size()));
        run_round(row, given_, ledger_, rows.known_issues, record);
        progress_.end();
        (round > 1 ? ledger_.rows[i] : ledger_.rows.emplace_back()) = record;
        if (row.kind == row_kind::benchmark && record.status == 0 &&
            !std::exchange(knows_ports_, true))
          ports_differ_ = take_ends_from(record.runs.at(0), ledger_);
        save();
      }
      if (round == given_.rounds) print(line_of(record));
      // If the server is gone, every other row would wait for it in vain.
      if (is_due && record.failed() && row.is_benchmark() && ledger_.peer) find_server(given_.link);
    }
    if (round != given_.rounds)
      say(program_name, fmt::format("round {} of {} is done", round, given_.rounds));
  }

  void conclude() {
    ledger_.progress = ledger::state::over;
    comparing::findings found;
    if (baseline_) {
      try {
        found = comparing::compare_results(
            *baseline_, results::read_text(as_json(ledger_), "this run"), given_.criteria);
        print('\n' + found.text);
      } catch (const error&) {
        judge(ledger_);  // Failures explain why there was nothing to compare.
        throw;
      }
    }
    judge(ledger_);
    if (!found.regressed.empty()) {
      throw error(failure::missed_limit,
                  fmt::format("worse than the baseline: {}", fmt::join(found.regressed, ", ")));
    }
    ledger_.unclear_rows = found.unclear;
    comparing::check_clear(found, given_.criteria);
  }

  void save() const {
    if (given_.json_path) write_draft(*given_.json_path, as_json);
    if (given_.junit_path) write_draft(*given_.junit_path, as_junit);
  }

  /// A pipe cannot take back what it was given, so it gets only the last word.
  void write_draft(const std::string& path, std::string (*format)(const ledger&)) const {
    if (ledger_.progress != ledger::state::running || !is_stream(path))
      write_whole_file(path, format(ledger_));
  }

  const order& given_;
  suite_file file_;
  std::optional<results::saved_result> baseline_;
  ledger ledger_;
  bool knows_ports_ = false;
  bool ports_differ_ = false;  ///< From those in the heading.
  progress_line progress_;
};

std::string listing(const order& given, const plan& outline) {
  std::string text;
  for (const planned_row& row : outline.rows) {
    std::vector<std::string> words = given.command_for(row);
    std::ranges::transform(words, words.begin(), shell_word);
    text += fmt::format("{}\n    {}\n", row.name, fmt::join(words, " "));
  }
  return text;
}

}  // namespace
}  // namespace suites

int suite(std::span<char*> arguments) {
  using action = suites::order::action;
  suites::order given = suites::read_order(arguments);
  if (given.wanted == action::help) {
    print(given.help);
    return 0;
  }
  const std::string& device = given.link.opts.device;
  // Before any file is read, since a pipe can be read only once.
  if (given.wanted == action::run) restart_if_embedded(device, arguments.data() - 1);
  if (given.link.loopback && given.link.opts.control_port)
    say(suites::program_name, "-p (--port) has no effect with --loopback, which opens no port");
  suites::suite_file file = suites::find_suite(given.suite);
  // Mistakes are found before a device is opened.
  const suites::plan outline = suites::read_plan(file, suites::placeholders_before_the_run(given));
  if (given.wanted != action::run) {
    print(given.wanted == action::list ? suites::listing(given, outline) : file.text);
    return 0;
  }
  suites::add_own_folder_to_path();
  given.link.opts.stop = stop_on_signals();
  suites::campaign(given, std::move(file), outline).run();
  return 0;
}

}  // namespace verbench::tools
