#pragma once
// Chooses, for each distance, the run that stands for a good pair.

#include <cstddef>
#include <optional>

#include "mpi/fabric/recorder.hpp"

namespace verbench::tools::mpi::fabric {

/// Fills `found.reference` from `found.records`. If distance costs this test nothing, returns the
/// best reference between hosts, which can then judge a run at any distance.
std::optional<std::size_t> choose_references(const scan_plan& plan, recorder& recorded,
                                             findings& found);

}  // namespace verbench::tools::mpi::fabric
