#pragma once
// What passed and what did not.

#include <string>
#include <string_view>
#include <vector>

#include "report/grouped_results.hpp"
#include "report/table.hpp"

namespace verbench::tools::report {

struct report_verdict {
  cell word;                ///< PASS, FAIL, INCOMPLETE, or SKIP if no benchmark could run.
  std::string counts_text;  ///< Such as "18 tests: 16 passed, 2 skipped".
  std::vector<std::string> reasons{};  ///< For a failure, a sentence each.
};

/// As a suite judges itself: a known issue is no failure, and having run nothing is one.
report_verdict judge(const grouped_results& all);

/// What a reader must know before trusting the figures, a sentence each.
std::vector<std::string> caveats(const grouped_results& all);

std::string readable_time(std::string stamp);

/// Where a test with figures is found on the page.
std::string anchor_of(const test_group& test);

table files_table(const grouped_results& all);
table results_table(const grouped_results& all);

}  // namespace verbench::tools::report
