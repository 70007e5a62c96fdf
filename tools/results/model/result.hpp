#pragma once
// A result file of any kind, as `compare` and `report` use it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <verbench/measure/result.hpp>
#include <verbench/variant/tags.hpp>

#include "results/model/facts.hpp"
#include "results/model/memory.hpp"

namespace verbench::tools::results {

/// The figures that can be limited, compared and drawn.
enum class figure : std::uint8_t {
  min_us,
  median_us,
  mean_us,
  p99_us,
  p99_9_us,
  max_us,
  stdev_us,
  round_trips_per_s,
  gbps,
  peak_gbps,
  bytes_per_s,
  messages_per_s,
  peak_messages_per_s,
  worst_messages_per_s,
  share_of_line_rate,
  lost,
  cpu_share,
  client_cpu_ns_per_message,
  server_cpu_ns_per_message,
  poll_delay_median_us,
  poll_delay_p99_us,
  network_median_us,
  network_p99_us,
  slo_load_per_s,
};

enum class figure_scope : std::uint8_t { latency, bandwidth, both, mix };

struct figure_info {
  figure which;
  std::string_view key;  ///< The name in suite files, --figure and CSV.
  figure_scope tests;
  bool more_is_better;

  [[nodiscard]] constexpr bool belongs_to(test_kind test) const {
    return tests == figure_scope::both ||
           tests == (test == test_kind::latency ? figure_scope::latency : figure_scope::bandwidth);
  }
  /// A mix has both latency and bandwidth, but no NIC timestamps.
  [[nodiscard]] constexpr bool belongs_to_mix() const {
    return which < figure::poll_delay_median_us || tests == figure_scope::mix;
  }
};

/// In the order of `figure`.
inline constexpr auto all_figures = std::to_array<figure_info>({
    {figure::min_us, "min_us", figure_scope::latency, false},
    {figure::median_us, "median_us", figure_scope::latency, false},
    {figure::mean_us, "mean_us", figure_scope::latency, false},
    {figure::p99_us, "p99_us", figure_scope::latency, false},
    {figure::p99_9_us, "p99_9_us", figure_scope::latency, false},
    {figure::max_us, "max_us", figure_scope::latency, false},
    {figure::stdev_us, "stdev_us", figure_scope::latency, false},
    {figure::round_trips_per_s, "round_trips_per_s", figure_scope::latency, true},
    {figure::gbps, "gbps", figure_scope::bandwidth, true},
    {figure::peak_gbps, "peak_gbps", figure_scope::bandwidth, true},
    {figure::bytes_per_s, "bytes_per_s", figure_scope::bandwidth, true},
    {figure::messages_per_s, "messages_per_s", figure_scope::bandwidth, true},
    {figure::peak_messages_per_s, "peak_messages_per_s", figure_scope::bandwidth, true},
    {figure::worst_messages_per_s, "worst_messages_per_s", figure_scope::bandwidth, true},
    {figure::share_of_line_rate, "share_of_line_rate", figure_scope::bandwidth, true},
    {figure::lost, "lost", figure_scope::both, false},
    {figure::cpu_share, "cpu_share", figure_scope::both, false},
    {figure::client_cpu_ns_per_message, "client_cpu_ns_per_message", figure_scope::both, false},
    {figure::server_cpu_ns_per_message, "server_cpu_ns_per_message", figure_scope::both, false},
    {figure::poll_delay_median_us, "poll_delay_median_us", figure_scope::latency, false},
    {figure::poll_delay_p99_us, "poll_delay_p99_us", figure_scope::latency, false},
    {figure::network_median_us, "network_median_us", figure_scope::latency, false},
    {figure::network_p99_us, "network_p99_us", figure_scope::latency, false},
    {figure::slo_load_per_s, "slo_load_per_s", figure_scope::mix, true},
});

inline constexpr std::size_t figure_count = all_figures.size();

constexpr const figure_info& info_of(figure which) {
  return all_figures.at(static_cast<std::size_t>(which));
}

constexpr double gbps_of(double bytes_per_s) { return bytes_per_s * 8 / 1e9; }

/// Finds `key` in a table of pairs.
template <class Value, std::size_t Size>
std::optional<Value> lookup(const std::array<std::pair<std::string_view, Value>, Size>& table,
                            std::string_view key) {
  for (const auto& [name, value] : table) {
    if (name == key) return value;
  }
  return std::nullopt;
}

/// One size in one round.
struct measurement {
  std::uint64_t size_bytes = 0;
  std::uint64_t iterations = 0;
  std::array<std::optional<double>, figure_count> figures{};
  std::vector<histogram_bucket> histogram{};
  std::vector<interval> intervals{};  ///< Consecutive, and for one direction only.
  /// The share of the row's time, from 0 to 1, that the worse side waited for a CPU.
  std::optional<double> disturbance{};
  /// True if the previous round of this size used the same connection.
  bool shares_connection = false;
  std::size_t line = 0;  ///< The line number in a saved log, from 1.

  [[nodiscard]] const std::optional<double>& operator[](figure which) const {
    return figures.at(static_cast<std::size_t>(which));
  }
  std::optional<double>& operator[](figure which) {
    return figures.at(static_cast<std::size_t>(which));
  }

  /// False if no message completed during the row, or if only the other side measured it.
  [[nodiscard]] bool has_figure() const {
    const measurement& row = *this;
    return row[figure::median_us] || row[figure::mean_us] || row[figure::gbps].value_or(0) > 0 ||
           row[figure::messages_per_s].value_or(0) > 0;
  }
};

inline void mark_shared_connection(std::vector<measurement>& rows) {
  std::set<std::uint64_t> sizes;
  for (measurement& row : rows) row.shares_connection = !sizes.insert(row.size_bytes).second;
}

/// The "status" of a result file. `unfinished` covers "running" and "interrupted".
enum class run_status : std::uint8_t { ok, failed, missed_limit, unsupported, unfinished };

enum class verdict : std::uint8_t { pass, fail, skip };

constexpr std::string_view name_of(verdict outcome) {
  if (outcome == verdict::pass) return "PASS";
  return outcome == verdict::fail ? "FAIL" : "SKIP";
}

struct saved_mix;

/// One row of a suite, one run of a benchmark, or one table in a saved log.
struct saved_test {
  std::string name;        ///< Unique in its file, such as "ib_read_bw RC".
  std::string program;     ///< Such as "ib_read_bw". Empty for a suite's other commands.
  std::string connection;  ///< Such as "RC".
  verdict outcome = verdict::pass;
  int status = 0;           ///< The exit code, or 124 after a timeout.
  std::string reason;       ///< Why it failed or was skipped.
  std::string known_issue;  ///< The matching known issue, even if the test passed.
  facts options;
  double line_rate_gbps = 0;  ///< Of the slower port, times the directions in use. 0 if unknown.
  std::vector<measurement> measurements;  ///< A size occurs once for each round.
  std::string variant{};  ///< Its name outside a suite, on host memory. Empty if unknown.
  facts local{};          ///< Set only for a saved log, whose tests can come from several hosts.
  test_memory memory{};
  /// Set for `verbench mix`. `measurements` then has one row for each round, of all requests
  /// together: the closed loop of a sweep, or else the only row.
  std::shared_ptr<saved_mix> mix{};
};

using rounds_of_size = std::vector<const measurement*>;

inline std::map<std::uint64_t, rounds_of_size> rounds_by_size(const saved_test& test) {
  std::map<std::uint64_t, rounds_of_size> found;
  for (const measurement& each : test.measurements) found[each.size_bytes].push_back(&each);
  return found;
}

/// `log` is the saved output of perftest, OSU or IMB.
enum class origin : std::uint8_t { benchmark, suite, log, fabric };

struct saved_fabric;

/// The strings come straight from the file. Escape them before showing them.
struct saved_result {
  std::string source;  ///< The file's name, as it was given.
  origin kind = origin::benchmark;
  std::string suite;     ///< The suite's name. Empty for other kinds.
  std::string started;   ///< In UTC, as in 2026-01-31T12:00:00Z. Empty if unknown.
  bool finished = true;  ///< False for a stopped or killed suite, and a table with no end.
  facts local;
  facts peer;
  std::vector<saved_test> tests;
  std::string problem{};  ///< Why the run as a whole failed, even if every test passed.
  std::shared_ptr<const saved_fabric> fabric{};  ///< Set for a fabric, which has no `tests`.
  std::string printed_by{};  ///< For a saved log, such as "perftest" or "IMB and OSU".
  /// For a saved log: the rows that were left out, and the guesses that the reader made.
  std::vector<std::string> notes{};
};

// names.cpp: all formats name their tests alike, so that any can be the baseline for another.

/// Sets `program`, `variant` and `name`. `connection` and `options` must be set already.
void name_test(saved_test& test, test_kind kind, verb_kind verb, test_mode mode = test_mode::plain);

/// The name for a table with no title and no command line. Such a test has no `program`.
std::string untitled_name(test_kind kind);

/// Adds " #2" and so on to names that occur again.
void make_names_unique(std::vector<saved_test>& tests);

}  // namespace verbench::tools::results
