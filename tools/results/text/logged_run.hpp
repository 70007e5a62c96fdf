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
  std::size_t line = 0;  ///< The number of its first line.
  std::string prefix{};  ///< The prefix of its lines.
  /// The keys "gpu", "from" and "to", which tell links apart.
  facts link{};
  bool ended = false;                           ///< The run's normal end was seen.
  failure_level failure = failure_level::none;  ///< `test.reason` has the message.

  /// Keeps the first failure of the highest level.
  void note_failure(const failure_report& report);
  /// The run has continued, so an earlier possible failure was not one.
  void note_progress();
};

std::size_t count_of_sizes(const saved_test& test);
void set_fact(facts& known, std::string_view key, std::string_view value);

/// Throws `error`, for two runs whose lines are mixed.
[[noreturn]] void throw_interleaved(std::size_t one_start, std::size_t other_start);

/// Runs with the same settings on the same link become rounds of one test. Sets `tests`, `local`
/// and `finished` in `into`.
void gather_tests(std::vector<logged_run> runs, saved_result& into);

}  // namespace verbench::tools::results
