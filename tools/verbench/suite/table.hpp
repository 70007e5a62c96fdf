#pragma once
// What a suite prints, in the layout of the tables that QA reports hold.

#include <string>

#include "results/model/suite.hpp"

namespace verbench::tools::suites {

std::string both_ends(const ledger& so_far);
/// The two ends, and the head of the table.
std::string heading(const ledger& so_far);
std::string line_of(const entry& row);
std::string summary(const ledger& so_far);

}  // namespace verbench::tools::suites
