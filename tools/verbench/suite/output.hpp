#pragma once
// A suite's result as a table for the terminal, and as JUnit XML.

#include <string>

#include "suite/plan.hpp"

namespace verbench::tools::suite {

std::string host_lines(const suite_result& suite);
/// A line for each host, and the table's header.
std::string heading(const suite_result& suite);
std::string line_of(const row_result& row);
std::string summary(const suite_result& suite);

/// JUnit XML, in the dialect that Jenkins and GitLab read.
std::string as_junit(const suite_result& suite);

}  // namespace verbench::tools::suite
