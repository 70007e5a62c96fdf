#pragma once

#include "results/json/node.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

/// A document of `"kind": "fabric"`.
void read_fabric(const json_node& document, saved_result& into);

}  // namespace verbench::tools::results
