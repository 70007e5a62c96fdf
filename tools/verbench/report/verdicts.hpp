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

/// Follows the rules of `verbench suite`: a known issue is not a failure, and running nothing is.
report_verdict judge(const grouped_results& all);

/// Warnings about the figures, one sentence each.
std::vector<std::string> caveats(const grouped_results& all);

std::string readable_time(std::string stamp);

/// The HTML id of a test that has figures.
std::string anchor_of(const test_group& test);

table files_table(const grouped_results& all);
table results_table(const grouped_results& all);

}  // namespace verbench::tools::report
