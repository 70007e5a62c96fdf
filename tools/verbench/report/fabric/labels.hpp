#pragma once
// Labels for ranks and pairs, shared by the heat map and the tables.

#include <string>
#include <string_view>

#include "results/model/fabric.hpp"

namespace verbench::tools::report {

std::string_view unit_of(const results::saved_fabric& fabric);
std::string with_unit(double value, const results::saved_fabric& fabric);

/// Such as "node3 mlx5_0:1 (rank 6)".
std::string rank_name(const results::saved_fabric& fabric, results::rank_number rank);

/// A pair's range over the repeats, its retest and its errors. Empty for most pairs.
std::string notes_on(const results::saved_pair& pair, const results::saved_fabric& fabric);

}  // namespace verbench::tools::report
