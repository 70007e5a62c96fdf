#pragma once
// A suite file, checked and with its matrices expanded.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "results/json/suite.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::suite {

using results::row_kind;
using results::row_result;
using results::suite_result;

inline constexpr std::size_t max_rows = 1000;

/// {json} is replaced only when its row runs.
inline constexpr std::string_view json_placeholder = "{json}";

/// The values of {host} and the other placeholders.
using placeholders = std::map<std::string, std::string>;

struct limit {
  results::figure which;
  std::optional<double> least;
  std::optional<double> most;
  std::optional<std::uint64_t> size_bytes;  ///< Empty if it holds for every size.
  /// If set, the bounds are on the ratio to the first of the rows that `compare` groups.
  bool is_relative = false;
};

/// A row is skipped if any one of these holds.
struct skip_conditions {
  std::vector<std::string> missing_programs;
  std::vector<std::string> missing_paths;
  std::vector<std::string> networks;
  bool in_loopback = false;
  bool without_ip_address = false;
  bool with_port_down = false;
  std::vector<std::string> failing_command;
  std::optional<std::string> refusal;  ///< A glob for the reason of a row that exits 2.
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
  std::vector<std::string> words;  ///< The command, without the host and the device.
  bool by_rdma_cm = false;
  std::chrono::seconds timeout{};
  std::vector<limit> limits;
  skip_conditions skip_if;
  std::optional<compared_as> compared;
  std::string device;  ///< Set by `each_device`.
  row_memory memory = row_memory::unspecified;
  std::string peer_memory;  ///< If the row's own flags give it.
  bool required = false;    ///< Exit code 77 fails the row.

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
};

/// Names and reasons have no control characters.
struct plan {
  std::string name;
  std::string description;
  std::optional<std::string> bug_report;  ///< The result file to write if there is no --json.
  std::vector<planned_row> rows;
  std::vector<known_issue> known_issues;
};

struct built_in_suite {
  std::string_view name;
  std::string_view text;
};

/// The files of tools/verbench/suite/builtin, as Meson found them.
std::span<const built_in_suite> built_in_suites();

struct suite_file {
  std::string name;  ///< As it was given.
  std::string text;
};

/// Returns the built-in suite `name`, or else reads the file of that name.
suite_file find_suite(const std::string& name);

/// Throws `error` at any mistake, with the file's name and the line. `devices` are those for
/// `each_device`, once they are known.
plan read_plan(const suite_file& file, const placeholders& run_values,
               std::span<const std::string> devices = {});

// limits.cpp reads the `limits` of a suite file, and checks a run against them.

struct field;

/// `only_size` is the row's message size, if it is known to have only one.
std::vector<limit> limits_from(const field& given, test_kind test, bool is_compared,
                               std::optional<std::uint64_t> only_size);

/// Describes the first limit that was missed, apart from relative ones. A limit that cannot be
/// checked counts as missed.
std::optional<std::string> first_missed_limit(std::span<const limit> limits,
                                              std::span<const results::measurement> measured);

/// The same for the relative limits. `first` is the row that they refer to.
std::optional<std::string> first_missed_ratio(std::span<const limit> limits, const row_result& row,
                                              const row_result& first);

// conditions.cpp

struct arguments;

skip_conditions conditions_from(const field& given, const placeholders& values);
known_issue known_issue_from(const field& entry);

/// An address at which rdma_cm reaches the port, other than a link-local one.
std::optional<std::string> ip_address_of(const host& local);

/// Checks the conditions that need no process.
std::optional<std::string> reason_to_skip(const planned_row& row, const arguments& args,
                                          host local);

// side_by_side.cpp

/// The groups in which at least two rows passed, or only missed a limit on their ratio. `done` has
/// a row for each row of `planned`.
std::vector<results::side_by_side> compare_rows(const plan& planned, const suite_result& done);

// run_row.cpp runs the rows.

/// Runs one round of a row, and updates `result`. Each round has its own process, so a hang or a
/// crash in a driver fails only that row. Throws at a stop request.
void run_round(const plan& rows, std::size_t index, const arguments& args,
               const suite_result& suite, row_result& result);

}  // namespace verbench::tools::suite
