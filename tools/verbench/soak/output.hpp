#pragma once
// What a soak prints, and its metrics for Prometheus.

#include <string>

#include "common/prometheus.hpp"
#include "results/model/soak_summary.hpp"

namespace verbench::tools::soak {

/// The pairs of NICs, and the heading of the table of intervals.
std::string heading(const results::soak_summary& summary);
std::string table_row(const results::soak_interval& interval, const results::soak_summary& summary);
std::string describe(const results::soak_event& event, const results::soak_summary& summary);
/// Each NIC's totals, the counters that rose, and the verdict with all its findings.
std::string closing_text(const results::soak_end& end, const results::soak_summary& summary);

/// `latest` is null once the soak has ended.
void add_metrics(prometheus_file& file, const results::soak_summary& summary,
                 const results::soak_interval* latest);

}  // namespace verbench::tools::soak
