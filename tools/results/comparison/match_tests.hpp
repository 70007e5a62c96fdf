#pragma once

#include <map>
#include <span>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// From a newer test to the older one that it continues.
using test_matches = std::map<const saved_test*, const saved_test*>;

/// Matches by name, then by variant, then by program and connection. Each must single out one test
/// on either side.
test_matches match_tests(std::span<const saved_test> older, std::span<const saved_test> newer);

}  // namespace verbench::tools::results
