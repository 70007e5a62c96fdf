#pragma once

#include "common/prometheus.hpp"
#include "mpi/fabric/output.hpp"

namespace verbench::tools::mpi::fabric {

/// Sets the samples of --prometheus. They are for ports, distances and kinds of outliers, and never
/// for pairs, of which there are millions.
void add_metrics(const scan_output& scan, prometheus_file& file);

}  // namespace verbench::tools::mpi::fabric
