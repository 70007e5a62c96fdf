#pragma once
// Ensures that every line that looks like a row is either in the result or named in a note. A
// parser can give its reason for skipping a row, but the row is reported even if it does not.

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "results/model/result.hpp"

namespace verbench::tools::results {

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
