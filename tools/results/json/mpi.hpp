#pragma once

#include <vector>

#include "results/json/node.hpp"

namespace verbench::tools::results {

bool is_of_mpi_tests(const json_node& document);

/// A test for each table. A run that ended before any has one for each name that it was given.
std::vector<saved_test> read_mpi_tests(const json_node& document);

}  // namespace verbench::tools::results
