#pragma once

#include <string_view>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Reads a log with any number of runs of perftest, OSU and IMB, mixed with other terminal output.
/// Errors do not name the file.
saved_result read_log(std::string_view text);

}  // namespace verbench::tools::results
