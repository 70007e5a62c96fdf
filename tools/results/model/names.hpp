#pragma once
// All formats name their tests in the same way, so that any can be the baseline for another.

#include <string>
#include <vector>

#include <verbench/variant/tags.hpp>

#include "results/model/result.hpp"

namespace verbench::tools::results {

/// Sets `program`, `variant` and `name`. `connection` and `options` must be set already.
void name_test(saved_test& test, test_kind kind, verb_kind verb);

/// The name for a table with no title and no command line. Such a test has no `program`.
std::string untitled_name(test_kind kind);

/// Adds " #2" and so on to names that occur again.
void make_names_unique(std::vector<saved_test>& tests);

}  // namespace verbench::tools::results
