#pragma once

#include <map>
#include <span>

#include "results/model/result.hpp"

namespace verbench::tools::comparing {

/// From a newer test to the older one that it continues.
using partners = std::map<const results::saved_test*, const results::saved_test*>;

/// Matches by name, then by variant, then by program and connection. Each must single out one test
/// on either side.
partners find_partners(std::span<const results::saved_test> older,
                       std::span<const results::saved_test> newer);

}  // namespace verbench::tools::comparing
