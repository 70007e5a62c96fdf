#pragma once
// From a fabric's pairs to the cells of a heat map.

#include "report/fabric/heat_map.hpp"
#include "report/fabric/heat_scale.hpp"
#include "results/model/fabric.hpp"

namespace verbench::tools::report {

/// With more than `max_heat_cells` ranks, a cell covers a block of pairs and shows the worst.
heat_map map_of(const results::saved_fabric& fabric, const heat_scale& rating);

}  // namespace verbench::tools::report
