#pragma once
// The results of several files, grouped by test and by size. Every table and chart uses this.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/numbers.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::report {

using results::figure;

bool is_software(const results::facts& end);
/// Whether either end, or any test of a saved log, used a software device.
bool uses_software(const results::saved_result& saved);
/// Empty if the row has figures but no iteration count, as in most of OSU's tables.
std::optional<std::uint64_t> iterations_of(const results::measurement& row);

/// Whether the test failed without a known issue.
bool is_new_failure(const results::saved_test& test);

struct input_file {
  const results::saved_result* saved;
  std::size_t index;
  std::string letter;
  std::string label;  ///< The letter and the file's name, or its path if two names are equal.
  bool software;      ///< Either end used a software device.
  bool is_superseded = false;  ///< Later runs replace it in the report's verdict.
};

/// The rounds of one size.
struct size_rounds {
  std::uint64_t size_bytes = 0;
  std::vector<const results::measurement*> rounds;
  std::string_view part{};  ///< Set for a line of CSV about a part of a mix.

  /// The median, minimum and maximum over the rounds. Empty if no round has the figure.
  std::optional<value_range> operator[](figure which) const;
};

/// One test in one file.
struct file_test {
  const input_file* file;
  const results::saved_test* test;
  std::vector<size_rounds> sizes;  ///< By rising size.

  [[nodiscard]] bool has(figure which) const;
  [[nodiscard]] bool is_repeated() const { return sizes.size() < test->measurements.size(); }
  /// The median, or the mean where that is all there is, as in perftest's timed runs.
  [[nodiscard]] figure typical_latency() const;
};

/// The tests of one name, which are shown together.
struct test_group {
  std::string name;
  std::size_t index;
  std::vector<file_test> entries;

  [[nodiscard]] bool has_figures() const;
  [[nodiscard]] bool has_new_failure() const;
};

/// Points into the results and into itself, so it cannot be copied.
struct grouped_results {
  explicit grouped_results(std::span<const results::saved_result> saved);
  explicit grouped_results(std::span<const results::saved_result* const> saved);
  grouped_results(const grouped_results&) = delete;
  grouped_results& operator=(const grouped_results&) = delete;

  [[nodiscard]] bool has_several_files() const { return files.size() > 1; }

  std::vector<input_file> files;
  std::vector<test_group> groups;  ///< In the order in which they first occur.
};

}  // namespace verbench::tools::report
