#pragma once
// Bounds on a benchmark's figures: as a file gives them, and as a run meets them.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/model/result.hpp"
#include "suite/plan.hpp"

namespace verbench::tools::suite {

struct field;

/// `only_size` is the row's, where it is known to have but one.
std::vector<limit> limits_from(const field& given, test_kind test,
                               std::optional<std::uint64_t> only_size);

/// In words. A limit that cannot be checked is missed.
std::optional<std::string> first_missed_limit(std::span<const limit> limits,
                                              std::span<const results::measurement> measured);

}  // namespace verbench::tools::suite
