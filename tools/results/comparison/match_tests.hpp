#pragma once

#include <map>
#include <span>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Maps each test of the newer result to the same test in the older result.
using test_matches = std::map<const saved_test*, const saved_test*>;

/// Matches by name, then by variant, then by program and connection type. A key is used only if it
/// is unique in both results.
test_matches match_tests(std::span<const saved_test> older, std::span<const saved_test> newer);

}  // namespace verbench::tools::results
