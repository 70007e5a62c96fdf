#pragma once
// The parts of a report on a fabric. formats.cpp arranges them.

#include <cstddef>
#include <string>
#include <string_view>

#include "report/fabric/heat_map.hpp"
#include "report/fabric/heat_scale.hpp"
#include "report/sections.hpp"
#include "report/table.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

using results::outlier_kind;
using results::pair_distribution;
using results::rank_number;
using results::saved_fabric;
using results::saved_outlier;
using results::saved_pair;

// labels.cpp: ranks and pairs in words.

std::string_view unit_of(const saved_fabric& fabric);
std::string with_unit(double value, const saved_fabric& fabric);

/// Such as "node3 mlx5_0:1 (rank 6)".
std::string rank_name(const saved_fabric& fabric, rank_number rank);

/// A pair's range over the repeats, its retest and its errors. Empty for most pairs.
std::string notes_on(const saved_pair& pair, const saved_fabric& fabric);

// tables.cpp: the verdict and the tables.

/// The scan's own verdict, with its error and its first few outliers as the reasons.
report_verdict judge(const results::saved_result& saved, const pair_distribution& figures);

table run_table(const results::saved_result& saved);
/// Empty if the verdict already lists every outlier.
table outliers_table(const saved_fabric& fabric);
table absent_ranks_table(const saved_fabric& fabric);
table distribution_table(const saved_fabric& fabric, const pair_distribution& figures);
/// The `most` worst pairs, failures first, without probes.
table worst_pairs_table(const saved_fabric& fabric, const heat_scale& rating, std::size_t most);

// rank_groups.cpp: the ranks, grouped by identical environment.

struct rank_environments {
  /// Largest group first, with a column for each key that varies. Differences from the first group
  /// are marked.
  table groups;
  table shared;  ///< The keys that are equal in all groups.
};

rank_environments environments_of(const saved_fabric& fabric);

// pair_map.cpp: the heat map.

/// With more than `max_heat_cells` ranks, a cell covers a block of pairs and shows the worst.
heat_map map_of(const saved_fabric& fabric, const heat_scale& rating);

}  // namespace verbench::tools::report
