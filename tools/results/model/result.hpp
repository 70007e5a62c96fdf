#pragma once
// A result file of any kind, once it has been read: what `compare` and `report` work from.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <verbench/measure/result.hpp>

#include "results/model/figures.hpp"

namespace verbench::tools::results {

/// Values as text, by their keys in the JSON, in its order. What is unknown is left out.
using facts = std::vector<std::pair<std::string, std::string>>;

/// Empty if it is unknown.
inline std::string_view value_of(const facts& known, std::string_view key) {
  for (const auto& [name, value] : known) {
    if (name == key) return value;
  }
  return {};
}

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
  std::vector<interval> intervals{};  ///< Of the stream in one direction, end to end.
  /// The share of its time, from 0 to 1, for which the host kept the worse side from a CPU.
  std::optional<double> disturbance{};
  /// It ran on the same connection as the round of its size before it.
  bool shares_connection = false;
  std::size_t line = 0;  ///< In saved output, from 1.

  [[nodiscard]] const std::optional<double>& operator[](figure which) const {
    return figures.at(static_cast<std::size_t>(which));
  }
  std::optional<double>& operator[](figure which) {
    return figures.at(static_cast<std::size_t>(which));
  }

  /// False if no message fell in the row, or if only the other side measured it.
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

/// A row of a suite, a run of a benchmark, or one table of perftest's.
struct saved_test {
  std::string name;        ///< Unique in its file, such as "ib_read_bw RC".
  std::string program;     ///< Such as "ib_read_bw". Empty for a suite's other commands.
  std::string connection;  ///< Such as "RC".
  verdict outcome = verdict::pass;
  int status = 0;           ///< The exit code, or 124 after a timeout.
  std::string reason;       ///< Why it failed or was skipped.
  std::string known_issue;  ///< The description of the one that matches, whatever the outcome.
  facts options;
  double line_rate_gbps = 0;  ///< Of the slower port, for all directions in use. 0 if unknown.
  std::vector<measurement> measurements;  ///< A size occurs once for each round.
  std::string variant{};  ///< The name that it would have outside a suite. Empty if unknown.
  facts local{};  ///< Only in saved output, whose tests may be of several hosts and devices.
};

/// `perftest` stands for all saved output, OSU's and IMB's too.
enum class origin : std::uint8_t { benchmark, suite, log, fabric };

struct saved_fabric;

/// Its text is as the file had it, and must be made safe for wherever it is shown.
struct saved_result {
  std::string source;  ///< The file's name, as it was given.
  origin kind = origin::benchmark;
  std::string suite;     ///< Its name, if it is one.
  std::string started;   ///< In UTC, as in 2026-01-31T12:00:00Z. Empty if unknown.
  bool finished = true;  ///< False for a stopped or killed suite, and a table with no end.
  facts local;
  facts peer;
  std::vector<saved_test> tests;
  std::string problem{};  ///< Why it failed as a whole, which none of its tests need show.
  std::shared_ptr<const saved_fabric> fabric{};  ///< If it is one. It then has no ends or tests.
  std::string printed_by{};  ///< Of saved output, such as "perftest" or "IMB and OSU".
  /// The rows that were left out, and what else a user should know of how the text was read.
  std::vector<std::string> notes{};
};

}  // namespace verbench::tools::results
