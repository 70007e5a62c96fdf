#pragma once
// What passed and what did not.

#include <string>
#include <string_view>
#include <vector>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::reporting {

struct judgement {
  cell word;          ///< PASS, FAIL, INCOMPLETE, or SKIP if no benchmark could run.
  std::string tally;  ///< Such as "18 tests: 16 passed, 2 skipped".
  std::vector<std::string> reasons{};  ///< For a failure, a sentence each.
};

/// As a suite judges itself: a known issue is no failure, and having run nothing is one.
judgement judge(const digest& all);

/// What a reader must know before trusting the figures, a sentence each.
std::vector<std::string> caveats(const digest& all);

std::string_view word_for(results::verdict outcome);

std::string time_in_words(std::string stamp);

/// Where a test with figures is found on the page.
std::string anchor_of(const subject& test);

table files_table(const digest& all);
table outcomes_table(const digest& all);

}  // namespace verbench::tools::reporting
