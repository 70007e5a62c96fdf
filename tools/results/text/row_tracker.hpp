#pragma once
// Every line that looks like a row is either in the result or named in one of its notes.
// The readers may say why they left a row out, but this does not rely on them.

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
  /// `text` is to be quoted, and must outlive this. Throws `error` at too many.
  void saw_row(std::size_t line, std::string_view text);
  void skip_row(std::size_t line, std::string_view why) { reasons_[line] = why; }
  /// Anything else that a user should know about a line.
  void add_note(std::size_t line, const std::string& text) { notes_[text].push_back(line); }

  /// 0 if there is none.
  [[nodiscard]] std::size_t first_row() const { return rows_.empty() ? 0 : rows_.begin()->first; }
  /// The remarks, and the rows that none of `tests` has. Each begins as "lines 3-5, 9: " does.
  [[nodiscard]] std::vector<std::string> notes(std::span<const saved_test> tests) const;

 private:
  /// Carriage returns can put several on one line.
  std::multimap<std::size_t, std::string_view> rows_;
  std::map<std::size_t, std::string_view> reasons_;
  std::map<std::string, std::vector<std::size_t>> notes_;
};

}  // namespace verbench::tools::results
