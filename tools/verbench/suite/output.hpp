#pragma once
// A suite's result as a table for the terminal, as JUnit XML, and as Prometheus metrics.

#include <string>

#include "common/prometheus.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {

std::string host_lines(const suite_result& suite);
/// A line for each host, and the table's header.
std::string heading(const suite_result& suite);
std::string line_of(const row_result& row);
/// Empty if no rows were compared.
std::string side_by_side_lines(const suite_result& suite);
/// Each reason for a skip once, with its number of rows. Empty if none was skipped.
std::string skipped_by_reason(const suite_result& suite);
/// Such as "200 of 212 tests passed, 0 failed and 12 skipped".
std::string counts_line(const suite_result& suite);
std::string summary(const suite_result& suite);

/// For --list. listing.cpp defines it.
std::string listing(const arguments& args, const plan& planned);

/// JUnit XML, in the dialect that Jenkins and GitLab read.
std::string as_junit(const suite_result& suite);

/// metrics.cpp defines it.
void add_metrics(const suite_result& suite, prometheus_file& file);

}  // namespace verbench::tools::suite
