#pragma once
// The rules of a comparison that apply only to mixes. docs/comparing.md gives their reasons.

#include <string>
#include <vector>

#include "results/comparison/comparison.hpp"

namespace verbench::tools::results {

/// Whether figures from the two can be compared, as far as mixes decide that.
bool has_same_workload(const saved_test& one, const saved_test& other);

/// Adds a row to `test`, not yet judged, for each part and figure that both mixes have.
void match_mix_rows(compared_test& test, const criteria& chosen);

/// Corrects the verdicts of rows that were judged one by one, with what the other rows show.
void review_mix_rows(compared_test& test, const criteria& chosen);

struct shown_row {
  const compared_row* row;
  std::string part;  ///< Such as "read:64 at 50% (4 of 9 steps)". Empty unless the test is a mix.
};

/// All rows, except that one row stands for the steps of a sweep that have the same requests and
/// figure. It has their gravest verdict and, of the steps with that verdict, the largest change.
std::vector<shown_row> rows_to_show(const compared_test& test);

}  // namespace verbench::tools::results
