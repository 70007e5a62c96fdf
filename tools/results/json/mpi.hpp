#pragma once
// Writes and reads "kind": "mpi", a run of verbench-mpi's OSU and IMB tests. Whatever does not
// apply to a test is left empty.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <verbench/measure/result.hpp>
#include <verbench/report/outcome.hpp>

#include "results/json/envelope.hpp"

namespace verbench::tools::results {

struct mpi_row {
  std::uint64_t size_bytes = 0;
  std::uint64_t iterations = 0;
  std::optional<int> group;
  double min_us = 0;  ///< These three are taken over the ranks' mean times.
  double mean_us = 0;
  double max_us = 0;
  std::optional<bool> intact;
  std::optional<latency_figures> latency{};  ///< Over the iterations of all ranks.
  std::optional<double> messages_per_s{};
  std::optional<double> bytes_per_s{};
  std::optional<double> overall_us{};  ///< The rest is for tests that overlap with computing.
  double pure_us = 0;
  std::optional<double> compute_us{};
  std::optional<double> overlap_percent{};
};

using mpi_option = std::variant<std::nullptr_t, bool, std::int64_t, std::string>;
using mpi_options = std::vector<std::pair<std::string_view, mpi_option>>;

struct mpi_result {
  struct table {
    std::string test;
    std::string variant;  ///< Tells the tables of one test apart, such as "4 ranks".
    mpi_options options;
    std::vector<mpi_row> rows{};
  };

  int ranks = 0;
  std::string mpi_library;
  std::string thread_level;
  std::vector<std::string> tests{};  ///< All that were asked for.
  std::vector<table> tables{};
};

std::string as_json(const mpi_result& run, const verbench::report::outcome& end);

/// Returns a test for each table. If the run ended before its first table, returns a test without
/// rows for each test that was asked for.
std::vector<saved_test> read_mpi_tests(const json_node& document);

}  // namespace verbench::tools::results
