#pragma once
// Matches the tests and sizes of two results, and judges each. The types point into the results.

#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "results/comparison/compare.hpp"
#include "results/comparison/differences.hpp"
#include "results/comparison/format.hpp"
#include "results/model/result.hpp"
#include "results/stats/change.hpp"

namespace verbench::tools::results {

/// Where in a mix a row is.
struct mix_place {
  std::string part;  ///< As in `mix_row`, like the next two.
  std::string requests;
  std::optional<double> share;
  double older_per_s = 0;  ///< The offered loads.
  double newer_per_s = 0;
  bool is_open_loop = false;  ///< A probe is one even beside a closed loop.
  /// Set for the rate at a load that only NEW did not carry: the verdict on a quiet host.
  std::optional<change_verdict> overload{};
};

struct compared_row {
  std::uint64_t size_bytes = 0;
  row_samples samples;
  change found{};
  std::optional<mix_place> mix{};
};

struct compared_test {
  const saved_test* older = nullptr;
  const saved_test* newer = nullptr;
  std::vector<compared_row> rows{};
  std::vector<std::uint64_t> sizes_only_older{};
  std::vector<std::uint64_t> sizes_only_newer{};
  std::vector<std::uint64_t> sizes_without_figure{};
  /// The sizes at which every older round had a figure, and some newer round has none.
  std::vector<std::uint64_t> sizes_lost_figure{};
  /// The parts of a mix with a figure that only the older result has.
  std::vector<std::string> parts_only_older{};
  /// The loads of a mix that have no latency to compare, such as "90%".
  std::vector<std::string> overloaded_parts{};

  [[nodiscard]] bool newly_fails() const {
    return older->outcome != verdict::fail && newer->outcome == verdict::fail;
  }
  [[nodiscard]] bool newly_skipped() const {
    return older->outcome == verdict::pass && newer->outcome == verdict::skip;
  }
  /// The test fails with a known issue. Its figures then do not count as regressions either.
  [[nodiscard]] bool has_known_failure() const {
    return newer->outcome == verdict::fail && !newer->known_issue.empty();
  }
};

struct regression {
  const saved_test* test;   ///< In the newer result, unless it is absent there.
  std::string what;         ///< Such as "fails now".
  bool is_absence = false;  ///< --allow-missing accepts this regression.
};

struct comparison {
  const saved_result* older = nullptr;
  const saved_result* newer = nullptr;
  criteria chosen;
  std::vector<compared_test> tests{};  ///< In the order of the newer result.
  std::vector<const saved_test*> only_older{};
  std::vector<const saved_test*> only_newer{};
  /// The tests in those two lists that would match but for their memory. They have no rows.
  std::vector<compared_test> other_memory{};
  /// Likewise, those with the same name that do not run the same mix.
  std::vector<compared_test> other_mix{};
  std::vector<regression> regressions{};  ///< At most one for each test.

  /// The rows of all tests.
  [[nodiscard]] auto rows() const {
    return tests | std::views::transform(&compared_test::rows) | std::views::join;
  }
  /// The number of rows with this verdict.
  [[nodiscard]] std::size_t count(change_verdict wanted) const;
  /// Null if the test has not regressed.
  [[nodiscard]] const regression* regression_of(const saved_test& test) const;
};

comparison make_comparison(const saved_result& older, const saved_result& newer,
                           const criteria& chosen);

/// The hosts, and the memory of each test.
differences environment_differences(const comparison& found);
differences option_differences(const comparison& found);

// summary.cpp: the output, and the parts of it that a report shows too.

/// The whole output of a comparison, escaped for a terminal.
std::string summary_text(const comparison& found);
/// Its last line, without line breaks.
std::string conclusion_of(const comparison& found);

struct titled_lines {
  std::string_view title;
  text_lines lines;
};

/// The lists that go before the table of rows, and those that go after it. Any may be empty.
std::vector<titled_lines> lists_before_rows(const comparison& found);
std::vector<titled_lines> lists_after_rows(const comparison& found);

/// Says why two tests of one name are not compared.
std::string other_mix_text(const compared_test& test);

/// Such as "REGRESSED".
std::string verdict_text(const compared_test& test, change_verdict verdict);
/// Such as "-5.1% to +11.0%".
std::string interval_text(const change& found);

}  // namespace verbench::tools::results
