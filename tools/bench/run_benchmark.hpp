#pragma once

#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"

namespace verbench::tools {

/// One whole run, as the client, the server or both. `run` keeps its rows after a failure.
void run_benchmark(const benchmark_arguments& args, variant_list variants, result& run);

}  // namespace verbench::tools
