#pragma once
// Reads the `limits` of a suite file, and checks a run against them.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/model/result.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {

struct field;

/// `only_size` is the row's message size, if it is known to have only one.
std::vector<limit> limits_from(const field& given, test_kind test,
                               std::optional<std::uint64_t> only_size);

/// Describes the first limit that was missed. A limit that cannot be checked counts as missed.
std::optional<std::string> first_missed_limit(std::span<const limit> limits,
                                              std::span<const results::measurement> measured);

}  // namespace verbench::tools::suite
