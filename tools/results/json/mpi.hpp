#pragma once
// Writes and reads "kind": "mpi".

#include <verbench/report/outcome.hpp>

#include "results/json/node.hpp"
#include "results/model/mpi.hpp"

namespace verbench::tools::results {

std::string as_json(const mpi_result& run, const verbench::report::outcome& end);
void read_mpi(const json_node& document, saved_result& into);

/// Returns a test for each table. If the run ended before its first table, returns a test without
/// rows for each test that was asked for.
std::vector<saved_test> read_mpi_tests(const json_node& document);

}  // namespace verbench::tools::results
