#pragma once

#include <string_view>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// A benchmark's, a suite's or a fabric's --json. What it throws does not name the file.
saved_result read_json_result(std::string_view text);

}  // namespace verbench::tools::results
