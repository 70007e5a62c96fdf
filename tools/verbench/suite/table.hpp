#pragma once
// What a suite prints, in the layout of the tables that QA reports hold.

#include <string>

#include "suite/plan.hpp"

namespace verbench::tools::suite {

std::string host_lines(const suite_result& suite);
/// The two ends, and the head of the table.
std::string heading(const suite_result& suite);
std::string line_of(const row_result& row);
std::string summary(const suite_result& suite);

/// JUnit XML, in the dialect that Jenkins and GitLab read.
std::string as_junit(const suite_result& suite);

}  // namespace verbench::tools::suite
