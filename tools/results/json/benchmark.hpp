#pragma once
// Reads "kind": "benchmark". The writer is public, so it is in <verbench/report/json.hpp>.

#include "results/json/node.hpp"

namespace verbench::tools::results {

void read_benchmark(const json_node& document, saved_result& into);
saved_test read_benchmark_test(const json_node& document);

/// Reads one row of a benchmark or of an MPI test. `other_load` is the share of the host's CPUs
/// that other programs wanted during the run.
measurement read_measurement(const json_node& row, double other_load = 0);

}  // namespace verbench::tools::results
