#pragma once
// Every format names its tests alike, so that one can be the baseline for another.

#include <string>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Sets `program`, `variant` and `name`. The test has its `connection` and `options` already.
void name_test(saved_test& test, test_kind kind, verb_kind verb);

/// For a table that nothing names. Its test has no `program`.
std::string untitled_name(test_kind kind);

/// Adds " #2" and so on to names that occur again.
void make_names_unique(std::vector<saved_test>& tests);

}  // namespace verbench::tools::results
