#pragma once

#include "results/comparison/compare.hpp"

namespace verbench::tools::comparing {

/// `compare_results`, where either is a fabric's. It refuses unless both are, and of the same test.
findings compare_fabrics(const results::saved_result& older, const results::saved_result& newer,
                         const criteria& chosen);

}  // namespace verbench::tools::comparing
