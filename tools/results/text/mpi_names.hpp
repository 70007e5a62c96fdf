#pragma once
// From the titles in OSU's and IMB's text to the names that verbench-mpi's JSON has.

#include <string>
#include <string_view>

#include "results/model/result.hpp"
#include "results/text/line.hpp"

namespace verbench::tools::results {

/// Sets `program`, and any option "memory", from the words between "OSU" and "Test".
void read_osu_title(words title, saved_test& test);

/// Sets `program` and `variant`. The test has its `options` already. Two of IMB's suites have an
/// Accumulate, and only IMB-RMA's shows a bandwidth.
void name_imb_test(std::string_view benchmark, bool shows_bandwidth, saved_test& test);

}  // namespace verbench::tools::results
