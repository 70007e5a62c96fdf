#pragma once
// Reads what the result of `verbench mix` has beyond that of another benchmark.

#include "results/json/envelope.hpp"

namespace verbench::tools::results {

/// Sets the names, `measurements` and `mix`. `connection` and `options` must be set already.
void read_mix(const json_node& document, saved_test& into);

}  // namespace verbench::tools::results
