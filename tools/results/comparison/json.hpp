#pragma once
// The file of `verbench compare --json`. docs/results.md describes every key.

#include <string>

#include <verbench/error.hpp>

#include "results/comparison/compare.hpp"

namespace verbench::tools::results {

std::string as_json(const comparison_outcome& found, const criteria& chosen);

/// The file of a comparison that `problem` prevented.
std::string as_json(const error& problem, const criteria& chosen);

}  // namespace verbench::tools::results
