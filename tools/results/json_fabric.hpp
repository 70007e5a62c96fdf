#pragma once

#include "results/json_node.hpp"
#include "results/saved.hpp"

namespace verbench::tools::results {

/// A document of `"kind": "fabric"`.
void read_fabric(const json_node& document, saved_result& into);

}  // namespace verbench::tools::results
