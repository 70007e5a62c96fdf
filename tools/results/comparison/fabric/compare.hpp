#pragma once

#include "results/comparison/compare.hpp"

namespace verbench::tools::results {

/// `compare_results`, where either is a fabric's. It refuses unless both are, and of the same test.
comparison_outcome compare_fabrics(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen);

}  // namespace verbench::tools::results
