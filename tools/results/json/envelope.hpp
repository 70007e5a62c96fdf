#pragma once
// What every kind of result file shares. `report::envelope` in the library writes the first keys.
// docs/results.md describes every key. Add keys, and never change one. Readers ignore unknown keys.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "results/model/result.hpp"

namespace verbench::tools::results {

using json_tree = nlohmann::ordered_json;

/// Throws `error` if `text` is not valid JSON, or nests or grows beyond fixed limits.
std::shared_ptr<const json_tree> parse_json(std::string_view text);

/// Whether `text` is valid as far as it goes, but stops short of the end.
bool is_truncated_json(std::string_view text);

/// Checked access to a value in an untrusted tree, which must outlive the node. A missing value or
/// a wrong type throws an error with its path.
class json_node {
 public:
  using visitor = std::function<void(const json_node&)>;

  explicit json_node(const json_tree& root) : value_(&root) {}

  /// False if it is missing or null.
  explicit operator bool() const;
  /// Does not throw for a missing object: its members are missing too.
  json_node operator[](std::string_view key) const;
  /// Visits the items of an array.
  void each(const visitor& visit) const;
  /// The keys of an object.
  [[nodiscard]] std::vector<std::string> keys() const;
  /// The length of an array.
  [[nodiscard]] std::size_t size() const;

  /// Rejects negative numbers, since no figure is negative.
  [[nodiscard]] double number() const;
  [[nodiscard]] std::uint64_t integer() const;
  [[nodiscard]] int exit_status() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::optional<double> optional_number() const {
    return *this ? std::optional(number()) : std::nullopt;
  }
  [[nodiscard]] std::string text_or_empty() const { return *this ? text() : std::string(); }
  /// An object's members, except nulls and nested objects.
  [[nodiscard]] facts members_as_text() const;

  [[noreturn]] void throw_expected(std::string_view expected) const;

 private:
  json_node(const json_tree* value, std::string path) : value_(value), path_(std::move(path)) {}

  const json_tree* value_;  ///< Null if it is missing.
  std::string path_;
};

template <class Value>
Value parse_choice(const json_node& word,
                   std::initializer_list<std::pair<std::string_view, Value>> choices) {
  const std::string found = word.text();
  std::string known;
  for (const auto& [spelling, value] : choices) {
    if (found == spelling) return value;
    known.append(known.empty() ? "" : ", ").append(spelling);
  }
  word.throw_expected("one of " + known);
}

/// Reads a result of any kind. Errors do not name the file.
saved_result read_json_result(const json_node& document);

void check_schema(const json_node& document);
run_status status_in(const json_node& document);

/// Adds what `document` says about the two hosts to what `into` knows already.
void read_hosts(const json_node& document, saved_result& into);

/// The memory in a "local" or "peer" object, or in a rank's. Older files have only host memory.
saved_memory read_memory(const json_node& end);

/// Serializes the members of `head` and then a "rows" array, with one member or row on each line.
/// Rows are built one at a time, because a tree of a million rows would need gigabytes.
std::string dump_with_rows(const json_tree& head, std::size_t row_count,
                           const std::function<json_tree(std::size_t)>& row_at);

// benchmark.cpp reads "kind": "benchmark". Its writer is public, in <verbench/report/json.hpp>.

void read_benchmark(const json_node& document, saved_result& into);
/// Of a run on several NICs, this is their sum.
saved_test read_benchmark_test(const json_node& document);

struct nic_test {
  std::string nic;  ///< Such as "mlx5_0", or "mlx5_0:2".
  saved_test test;
};

/// Empty unless the benchmark ran on several NICs.
std::vector<nic_test> read_nic_tests(const json_node& document);

void read_latency(const json_node& latency, measurement& into);
void read_bandwidth(const json_node& bandwidth, measurement& into);

/// Reads one row of a benchmark or of an MPI test. `other_load` is the share of the host's CPUs
/// that other programs wanted during the run.
measurement read_measurement(const json_node& row, double other_load = 0);

}  // namespace verbench::tools::results
