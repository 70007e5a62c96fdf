#pragma once
// One run in saved output, whichever program printed it, and how runs become tests.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"
#include "results/text/line.hpp"

namespace verbench::tools::results {

struct logged_run {
  saved_test test;
  std::size_t line = 0;  ///< Where it begins.
  std::string prefix{};  ///< Of its lines.
  /// What else tells one link from another: "gpu", and the addresses "from" and "to".
  facts link{};
  bool ended = false;  ///< As a whole run does, and not just where the text or its next run begins.
  failure_level failure = failure_level::none;  ///< `test.reason` has the words.

  /// Keeps the first of the surest.
  void note_failure(const failure_report& report);
  /// It has gone on since, so what was only possibly a failure was none.
  void note_progress();
};

std::size_t count_of_sizes(const saved_test& test);
void set_fact(facts& known, std::string_view key, std::string_view value);

/// Throws `error`, for two runs whose lines are mixed.
[[noreturn]] void throw_interleaved(std::size_t one_start, std::size_t other_start);

/// Runs with the same settings on the same link become rounds of one test. Sets the tests of
/// `into`, its `local`, and whether it is `finished`.
void gather_tests(std::vector<logged_run> runs, saved_result& into);

}  // namespace verbench::tools::results
