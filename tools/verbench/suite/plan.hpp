#pragma once
// Suite files, checked and with their matrices expanded.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <verbench/config/options.hpp>

#include "results/json/suite.hpp"
#include "results/model/result.hpp"
#include "suite/ports.hpp"
#include "suite/process.hpp"

namespace verbench::tools {
struct field;
}  // namespace verbench::tools

namespace verbench::tools::suite {

using results::is_test;
using results::row_kind;
using results::row_result;
using results::suite_result;

inline constexpr std::size_t max_rows = 1000;
inline constexpr std::chrono::seconds max_timeout = std::chrono::weeks(1);
/// For a process that the suite ends itself, such as a server. No suite lasts this long.
inline constexpr std::chrono::seconds background_timeout = 52 * max_timeout;

/// The script that comes before each other script of its file.
inline constexpr std::string_view common_script = "common";

/// An external command.
struct step {
  role on = role::client;
  std::vector<std::string> words;
  std::chrono::seconds timeout{};
  std::shared_ptr<const std::string> script{};  ///< Set if the first word names one.
  bool has_json_path = false;
};

/// A process that lives for one row. It is ready once it has printed `ready_text`, and
/// `ready_command` succeeds.
struct helper {
  explicit helper(step command) : process(std::move(command)) {}

  step process;
  std::string ready_text;
  std::optional<step> ready_command;
  bool ends = false;  ///< It must exit 0 by itself after the test.
};

struct limit {
  results::figure which;
  std::optional<double> least;
  std::optional<double> most;
  std::optional<std::uint64_t> size_bytes;  ///< Empty if it holds for every size.
  /// If set, the bounds are on the ratio to the first of the rows that `compare` groups.
  bool is_relative = false;
};

/// The conditions that one host can check without starting a process.
struct host_conditions {
  std::vector<std::string> missing_programs;
  std::vector<std::string> missing_paths;
  std::vector<std::string> networks;
  bool without_ip_address = false;
  bool with_port_down = false;

  bool operator==(const host_conditions&) const = default;
};

/// A row is skipped if any one of these holds.
struct skip_conditions {
  std::vector<std::pair<role, host_conditions>> of_hosts;
  bool in_loopback = false;
  std::vector<step> failing_commands;
  std::vector<std::string> refusals;  ///< Globs for the reason of a row that exits 2.
};

/// A row's place among those that differ only in the option that `compare` names.
struct compared_as {
  std::string group;  ///< The row's name without that option.
  std::string value;
  results::figure by;
  bool is_first = false;  ///< Relative limits of the others refer to this row.
};

/// This side's memory in a benchmark's row.
enum class row_memory : std::uint8_t {
  unspecified,  ///< The suite's command line decides.
  named_gpu,    ///< The row's own flags name a GPU.
  host,
  gpu  ///< The GPU on the suite's command line, or else the one nearest the NIC.
};

struct planned_row {
  std::string name;
  row_kind kind = row_kind::command;
  std::vector<std::string> words{};             ///< The command, without the host and the device.
  std::shared_ptr<const std::string> script{};  ///< Set if the first word names one.
  bool has_json_path = false;
  role on = role::client;
  bool is_subcommand = false;  ///< The first of `words` follows "verbench".
  bool by_rdma_cm = false;
  bool sets_traffic_class = false;
  std::chrono::seconds timeout{};
  std::vector<limit> limits{};
  skip_conditions skip_if{};
  std::optional<compared_as> compared{};
  std::string device{};  ///< Set by `each_device`, or for each NIC of the suite's -d in turn.
  bool has_own_device = false;     ///< The row's own flags name one.
  bool runs_nics_at_once = false;  ///< It can do so, if the suite's -d names several.
  bool has_peer_device = false;    ///< The row's own flags give it.
  row_memory memory = row_memory::unspecified;
  std::string peer_memory{};  ///< If the row's own flags give it.
  bool required = false;      ///< Exit code 77 fails the row.
  bool changes = false;       ///< It needs --allow-changes.
  /// A test's set-up, or all that a set-up row or a teardown row runs.
  std::vector<step> steps{};
  std::vector<helper> helpers{};
  std::vector<std::size_t> needs{};   ///< The earlier rows that must have passed.
  std::vector<std::size_t> owners{};  ///< A teardown row runs if one of these rows has started.
  bool names_server_port = false;     ///< It has a placeholder for the server's port.
  std::string lack{};                 ///< Why one of its placeholders has no value.
  std::size_t file = 0;               ///< Its suite's position on the command line.
  std::string own_name{};             ///< Without the suite's name, which `name` may have got.

  /// Whether it needs the remote shell.
  [[nodiscard]] bool uses_server() const {
    const auto is_there = [](const step& each) { return each.on == role::server; };
    return on == role::server || names_server_port || std::ranges::any_of(steps, is_there) ||
           std::ranges::any_of(helpers, is_there, &helper::process) ||
           std::ranges::any_of(skip_if.failing_commands, is_there) ||
           std::ranges::any_of(skip_if.of_hosts,
                               [](const auto& each) { return each.first == role::server; });
  }

  [[nodiscard]] bool is_benchmark() const {
    return kind == row_kind::benchmark || kind == row_kind::raw_benchmark;
  }
};

struct known_issue {
  std::string test;  ///< A glob for the row's name.
  /// Globs that one host must match, by the keys of its JSON object.
  std::vector<std::pair<std::string, std::string>> where;
  std::optional<int> status;  ///< `status` and `message` restrict the match to one failure.
  std::string message = "*";
  std::string reason;
  std::optional<std::size_t> file;  ///< Empty if it is for the rows of every suite.
};

struct listed_script {
  std::string suite;
  std::string name;
  std::string text;
};

/// Names and reasons have no control characters.
struct plan {
  std::string name;
  std::string description;
  std::optional<std::string> bug_report;  ///< The result file to write if there is no --json.
  std::vector<planned_row> rows;
  std::vector<known_issue> known_issues;
  std::vector<listed_script> scripts;
  std::set<std::string> variables;
  host client;  ///< With the port that the placeholders describe, as has `server`.
  host server;
};

struct built_in_suite {
  std::string_view name;
  std::string_view text;
};

/// The files of tools/verbench/suite/builtin, as Meson found them.
std::span<const built_in_suite> built_in_suites();
bool is_built_in(std::string_view name);

struct suite_file {
  std::string name;  ///< As it was given.
  std::string text;
};

/// Returns the built-in suite `name`, or else reads the file of that name.
suite_file find_suite(const std::string& name);

/// What the placeholders stand for. The ports are unknown until a device is opened.
struct plan_context {
  std::string host = "{host}";
  std::string hosts = "{hosts}";
  std::string device;     ///< Of -d.
  placeholders settings;  ///< Of --set.
  std::optional<port_facts> client;
  std::optional<port_facts> server;
  std::vector<port_facts> each_device;
};

/// The rows are in the files' order, so they still need `schedule`. Throws `error` at any mistake,
/// with the file's name and the line.
plan read_plan(std::span<const suite_file> files, const plan_context& context);

// schedule.cpp

/// With the shell's wildcards.
bool matches(const std::string& pattern, const std::string& text);

/// Whether a pattern of --only is a part of `name`, or matches it.
bool is_chosen_by(std::span<const std::string> only, const std::string& name);

/// Throws if a pattern of --only matches no row.
void check_patterns(const plan& planned, std::span<const std::string> only);

/// The rows that `only` chooses, or all if it is empty, in the order in which they run.
std::vector<planned_row> schedule(std::vector<planned_row> rows, std::span<const std::string> only);

// limits.cpp reads the `limits` of a suite file, and checks a run against them.

/// `variant` and `opts` are those of the row.
std::vector<limit> limits_from(const field& given, variant_id variant, const options& opts,
                               bool is_compared);

/// The benchmark's flags for the counters in a `limits` table. The benchmark judges those itself.
std::vector<std::string> counter_limit_flags(const field& given);

/// What a benchmark said of a counter's limit that it could not check at both ends.
std::optional<std::string> unchecked_counter_limit(const planned_row& row, std::string_view output);

/// Describes the first limit that was missed, apart from relative ones. A limit that cannot be
/// checked counts as missed.
std::optional<std::string> first_missed_limit(std::span<const limit> limits,
                                              std::span<const results::measurement> measured);

/// The same for the relative limits. `first` is the row that they refer to.
std::optional<std::string> first_missed_ratio(std::span<const limit> limits, const row_result& row,
                                              const row_result& first);

// conditions.cpp

struct step_reader;

skip_conditions conditions_from(const field& given, const step_reader& reader);
known_issue known_issue_from(const field& entry);

/// The first condition that holds on this host, as a reason to skip. Empty if none does. A `port`
/// of 0 stands for the likeliest one.
std::string unmet_condition(const host_conditions& rule, const std::string& device,
                            std::uint32_t port);

// side_by_side.cpp

/// The groups in which at least two rows passed, or only missed a limit on their ratio. `done` has
/// a row for each row of `planned`.
std::vector<results::side_by_side> compare_rows(const plan& planned, const suite_result& done);

// run_row.cpp and row_processes.cpp run the rows.

struct arguments;
class suite_hosts;

struct suite_run {
  const plan& planned;
  const arguments& args;
  const suite_result& so_far;
  suite_hosts& hosts;
};

/// Arms the row's teardown, and runs its set-up, its helpers and `command`.
process_result run_processes(const suite_run& run, std::size_t index,
                             const std::vector<std::string>& command);

/// Runs one round of a row, and updates `result`. Each round has its own process, so a hang or a
/// crash in a driver fails only that row. Throws at a stop request, except for a teardown.
void run_round(const suite_run& run, std::size_t index, row_result& result);

}  // namespace verbench::tools::suite
