#pragma once

#include <vector>

#include <verbench/kernel/compiled_variant.hpp>
#include <verbench/measure/result.hpp>

#include "bench/arguments.hpp"
#include "rails/sum.hpp"

namespace verbench::tools {

/// One whole run, as the client, the server or both. `run` keeps its rows after a failure.
void run_benchmark(const benchmark_arguments& args, variant_list variants, result& run);

/// The same, on as many NICs as the client's -d names. With several, `run` is the sum of `nics`.
void run_benchmark(const benchmark_arguments& args, variant_list variants, result& run,
                   std::vector<nic_run>& nics);

}  // namespace verbench::tools
