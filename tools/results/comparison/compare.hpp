#pragma once
// What `verbench compare` and `verbench suite --baseline` share.

#include <cstddef>
#include <string>
#include <vector>

#include "results/comparison/criteria.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::results {

struct comparison_outcome {
  std::string text;                    ///< For a terminal.
  std::vector<std::string> regressed;  ///< The names of the tests that got worse, or were lost.
  bool incomplete = false;             ///< The newer result stops too early to be passed.
  std::size_t unclear = 0;             ///< Rows.
};

/// Throws `error`, as bad usage, if the two have nothing in common.
comparison_outcome compare_results(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen);

/// The part of `compare_results` for fabric results. Both must be fabrics that ran the same test.
comparison_outcome compare_fabrics(const saved_result& older, const saved_result& newer,
                                   const criteria& chosen);

/// Throws `error`, as bad usage, if rows are unclear and `chosen` does not let that pass.
void throw_if_unclear(const comparison_outcome& found, const criteria& chosen);

}  // namespace verbench::tools::results
