#pragma once
// What `verbench compare` and `verbench suite --baseline` share.

#include <cstddef>
#include <string>
#include <vector>

#include "results/comparison/criteria.hpp"
#include "results/model/result.hpp"

namespace verbench::tools::comparing {

struct findings {
  std::string text;                    ///< For a terminal.
  std::vector<std::string> regressed;  ///< The names of the tests that got worse, or were lost.
  bool cut_short = false;              ///< The newer result stops too early to be passed.
  std::size_t unclear = 0;             ///< Rows.
};

/// Throws `error`, as bad usage, if the two have nothing in common.
findings compare_results(const results::saved_result& older, const results::saved_result& newer,
                         const criteria& chosen);

/// Throws `error`, as bad usage, if rows are unclear and `chosen` does not let that pass.
void check_clear(const findings& found, const criteria& chosen);

}  // namespace verbench::tools::comparing
