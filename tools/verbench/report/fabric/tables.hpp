#pragma once
// A fabric's verdict and tables.

#include <cstddef>

#include "report/fabric/heat_scale.hpp"
#include "report/table.hpp"
#include "report/verdicts.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

/// The scan's own verdict, with its error and its first few outliers as the reasons.
report_verdict judge(const results::saved_result& saved, const results::pair_distribution& figures);

table run_table(const results::saved_result& saved);
/// Empty if the verdict already lists every outlier.
table outliers_table(const results::saved_fabric& fabric);
table absent_ranks_table(const results::saved_fabric& fabric);
table distribution_table(const results::saved_fabric& fabric,
                         const results::pair_distribution& figures);
/// The `most` worst pairs, failures first, without probes.
table worst_pairs_table(const results::saved_fabric& fabric, const heat_scale& rating,
                        std::size_t most);

}  // namespace verbench::tools::report
