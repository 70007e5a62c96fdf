#pragma once
// One run in saved output, whichever program printed it, and how runs become tests.

#include <cstddef>
#include <map>
#include <span>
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

void set_fact(facts& known, std::string_view key, std::string_view value);

/// Throws `error`, for two runs whose lines are mixed.
[[noreturn]] void throw_interleaved(std::size_t one_start, std::size_t other_start);

/// Runs with the same settings on the same link become rounds of one test. Sets `tests`, `local`
/// and `finished` in `into`.
void gather_tests(std::vector<logged_run> runs, saved_result& into);

/// Ensures that every line that looks like a row is either in the result or named in a note. A
/// parser can give its reason for skipping a row, but the row is reported even if it does not.
class row_tracker {
 public:
  /// `text` may be quoted in a note, so it must outlive this. Throws `error` past the row limit.
  void saw_row(std::size_t line, std::string_view text);
  void skip_row(std::size_t line, std::string_view why) { reasons_[line] = why; }
  /// Records anything else that the user should know about a line.
  void add_note(std::size_t line, const std::string& text) { notes_[text].push_back(line); }

  /// The line number of the first row, or 0.
  [[nodiscard]] std::size_t first_row() const { return rows_.empty() ? 0 : rows_.begin()->first; }
  /// The added notes, and a note for the rows that are not in `tests`. Each starts like "lines 3-5:
  /// ".
  [[nodiscard]] std::vector<std::string> notes(std::span<const saved_test> tests) const;

 private:
  /// A multimap, because carriage returns can put several rows on one line.
  std::multimap<std::size_t, std::string_view> rows_;
  std::map<std::size_t, std::string_view> reasons_;
  std::map<std::string, std::vector<std::size_t>> notes_;
};

}  // namespace verbench::tools::results
