#pragma once

#include <string_view>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// The output of any number of runs of perftest, OSU's programs and IMB, and whatever else the
/// terminal showed. What it throws does not name the file.
saved_result read_log(std::string_view text);

}  // namespace verbench::tools::results
