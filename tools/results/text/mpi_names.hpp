#pragma once
// Maps the titles in OSU's and IMB's output to the test names in verbench-mpi's JSON.

#include <string>
#include <string_view>

#include "results/model/result.hpp"
#include "results/text/line.hpp"

namespace verbench::tools::results {

/// Sets `program`, and any option "memory", from the words between "OSU" and "Test".
void read_osu_title(words title, saved_test& test);

/// Sets `program` and `variant`. `options` must be set already. IMB-EXT and IMB-RMA both have an
/// Accumulate test, and only IMB-RMA's shows a bandwidth.
void name_imb_test(std::string_view benchmark, bool shows_bandwidth, saved_test& test);

}  // namespace verbench::tools::results
